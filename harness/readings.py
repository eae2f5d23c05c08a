"""A seeded spread of readings of the consent passage: voices, speeds, pitches, echoes and room noise."""

import random

import numpy as np
from scipy.signal import fftconvolve, lfilter

from backend.media.audio import decode_audio, resample
from backend.voices.consent import WORDS, WORDS_ASKED, Challenge
from backend.voices.reference import choose_excerpt
from harness.asking import say, transcribe
from harness.samples import RATE, speech, wav_bytes

VOICES, SPEEDS = ("ljspeech", "john", "cori"), (0.85, 1, 1.15, 1.3)
REFUSALS = (
    lambda passage: passage.replace("I agree", "I do not agree"),
    lambda passage: passage.replace("I agree", "I don't agree"),
    lambda passage: passage.replace("I agree", "I disagree"),
    lambda passage: passage.replace("I agree", "I refuse"),
    lambda passage: passage.replace("is my own", "is not my own"),
    lambda passage: passage.replace("may be", "may not be"),
    lambda passage: passage.replace("may be", "may never be"),
    lambda passage: f"{passage} No, I take that back.",
)


def challenge_of(seed):
    return Challenge(f"consent_{seed}", tuple(random.Random(seed).sample(WORDS, WORDS_ASKED)))


def in_a_room(samples, seed):
    """With an echo, and with a fan or other people's talk from 12 to 30 dB below it."""
    dice, chance = random.Random(seed), np.random.default_rng(seed)
    samples = np.pad(resample(samples, RATE, round(RATE * dice.uniform(0.92, 1.08))), RATE // 2)  # another pitch
    echo = chance.normal(0, dice.uniform(0, 0.02), RATE // 3) * np.exp(-np.arange(RATE // 3) / (RATE * 0.05))
    samples = samples + fftconvolve(samples, echo)[: len(samples)]
    talkers = [speech(name) for name in ("capital.flac", "sky.flac", "bridge.flac", "colour.flac")] * 2
    babble = sum(np.resize(np.roll(each, dice.randrange(RATE * 2)), len(samples)) for each in talkers)
    noise = dice.choice([babble, lfilter([1], [1, -0.9], chance.normal(size=len(samples)))])
    mixed = samples + noise * samples.std() / noise.std() / 10 ** (dice.uniform(12, 30) / 20)
    return wav_bytes(0.8 * mixed / np.abs(mixed).max())


def reading(client, text, seed, voice=None):
    voice, speed = voice or VOICES[seed % len(VOICES)], SPEEDS[seed % len(SPEEDS)]
    return in_a_room(decode_audio(say(client, text, voice, speed=speed), 60), seed)


def heard(client, text, seed):
    """As the enrolment hears it."""
    return transcribe(client, choose_excerpt(reading(client, text, seed), 60, 2.8, 20).wav, language="en")

"""Decoding and encoding of audio and pictures. Each kind of media has one decoder and one encoder."""

/** A seeded source of whole numbers below a bound, so that a failure can be repeated. */
export function seeded(seed) {
  let state = seed;
  return (bound) => {
    state = (state * 48271) % 2147483647;
    return state % bound;
  };
}

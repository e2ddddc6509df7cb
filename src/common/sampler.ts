const SAMPLE_EVERY = 64;

/** Gives a function that is true for its first calls, and then for one call in many. For checks on a hot path. */
export function sampler(): () => boolean {
  let calls = 0;
  return () => ++calls <= SAMPLE_EVERY || calls % SAMPLE_EVERY === 0;
}

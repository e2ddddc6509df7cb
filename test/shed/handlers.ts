import type { Handler, World } from './simulation.js';

/** Computes for about `ms`. */
export function compute({ loop, random }: World, ms: number): Handler {
  return (answer) => {
    loop.work(ms * (0.75 + random() / 2));
    answer();
  };
}

/** Waits for another machine, which can do any number of things at once. */
export function remote(world: World, ms: () => number): Handler {
  return (answer) => world.io(ms(), answer);
}

export function awaitThenCompute(world: World, awaitMs: number, computeMs: number): Handler {
  return (answer) => world.io(awaitMs, () => compute(world, computeMs)(answer));
}

/** Waits in line for one of `size` connections, and uses it for `ms()`. */
export function pool(world: World, size: number, ms: () => number): Handler {
  const waiting: (() => void)[] = [];
  let free = size;
  function use(answer: () => void) {
    world.io(ms(), () => {
      const next = waiting.shift();
      if (next) use(next);
      else free++;
      answer();
    });
  }
  return (answer) => {
    if (free === 0) return void waiting.push(answer);
    free--;
    use(answer);
  };
}

/** The three kinds of handler, each made to manage `capacity` requests a second. */
export const HANDLERS = {
  computes: (world: World, capacity: number) => compute(world, 1000 / capacity - 0.07),
  'awaits, then computes': (world: World, capacity: number) => awaitThenCompute(world, 10, 1000 / capacity - 0.07),
  'waits for a pool': (world: World, capacity: number) => pool(world, capacity / 25, () => 40 * (0.5 + world.random())),
};

/** Stops the process for `ms`, as a long garbage collection does. */
export function pause({ loop }: World, at: number, ms: number) {
  loop.runtime.setTimeout(() => loop.work(ms), at);
}

/** A job that never ends and gives way every `chunkMs`, so that the loop is never idle. */
export function backgroundJob({ loop }: World, chunkMs: number) {
  loop.immediates.push(function step() {
    loop.work(chunkMs);
    loop.immediates.push(step);
  });
}

import { createHash } from 'node:crypto';
import { Cache } from '../../common/cache.js';
import { assemble } from './lua/main.js';
import type { Shape } from './wire.js';

/** A script, and the name that Redis caches it by. */
export interface Script {
  readonly source: string;
  readonly sha: string;
}

/** Redis before 7.4 never drops a script, so a store makes scripts for only this many shapes. */
export const MAX_SHAPES = 16;

/** A Lua function can have 200 local variables, and each limit of a loop takes up to 20. */
export const MAX_LIMITS_IN_A_LOOP = 6;

/** Stores share the scripts that they have in common, since assembling one takes milliseconds. */
const assembled = new Cache<Script>(2 * MAX_SHAPES);

const idOf = (shape: Shape): string => shape.join(' ');

function scriptOf(shape?: Shape): Script {
  const id = shape === undefined ? 'plain' : idOf(shape);
  let script = assembled.get(id);
  if (script === undefined) {
    const source = assemble(shape);
    script = { source, sha: createHash('sha1').update(source).digest('hex') };
    assembled.set(id, script);
  }
  return script;
}

/** The scripts that decide one store's batches. Each is assembled and hashed when it is first needed. */
export class Scripts {
  #plain: Script | undefined;
  readonly #shaped = new Map<string, Script>();

  /** It can decide any batch, and has a loop for each algorithm alone. ./lua/assembled.lua is its text. */
  get plain(): Script {
    this.#plain ??= scriptOf();
    return this.#plain;
  }

  /**
   * The plain script with one more loop, which makes calls of this shape 35% to 80% faster.
   * Undefined if the shape has too many limits, or the store too many shapes.
   */
  forShape(shape: Shape): Script | undefined {
    const id = idOf(shape);
    if (!this.#shaped.has(id) && this.#shaped.size < MAX_SHAPES && shape.flat().length <= MAX_LIMITS_IN_A_LOOP)
      this.#shaped.set(id, scriptOf(shape));
    return this.#shaped.get(id);
  }
}

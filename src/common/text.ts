import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, concatBytes, utf8ToBytes } from '@noble/hashes/utils.js';

const LONE_SURROGATE = /\p{Surrogate}/u;
/** A byte that UTF-8 never uses. */
const NOT_UTF8 = Uint8Array.of(0xff);

/** Whether `text` has no lone surrogate. UTF-8 would turn every one of those into the same character. */
export function isWellFormed(text: string): boolean {
  return !LONE_SURROGATE.test(text);
}

/** The SHA-256 of `text`, in hexadecimal. Text with a lone surrogate is hashed as JSON, which escapes it. */
export function digest(text: string): string {
  const bytes = isWellFormed(text) ? utf8ToBytes(text) : concatBytes(NOT_UTF8, utf8ToBytes(JSON.stringify(text)));
  return bytesToHex(sha256(bytes));
}

/** A quick hash (FNV-1a) for spreading keys. It is part of the Redis key format, and no defence against anyone. */
export function spread(text: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash ^ (hash >>> 16)) & 0xffff;
}

/** `name` with no character that separates the parts of a stored key, or starts a hash tag. */
export function escapeName(name: string): string {
  return name.replace(/[%:{}]/g, encodeURIComponent);
}

const SHORTEST_SLICE = 13;

/**
 * `text` in memory of its own. V8 represents a longer substring as a view of its parent,
 * so keeping a key cut from a header would keep the whole header.
 */
export function detach(text: string): string {
  return text.length < SHORTEST_SLICE ? text : [text[0], text.slice(1)].join('');
}

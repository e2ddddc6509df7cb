import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';

/** The SHA-256 of `text`, in hexadecimal. */
export function digest(text: string): string {
  return bytesToHex(sha256(utf8ToBytes(text)));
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

// A stand-in for a language model: a token is a word, and the answer is the prompt backwards.
import { setImmediate } from 'node:timers/promises';

/** The tokens in a text. */
export function tokenize(text: string): string[] {
  return text.match(/\S+/g) ?? [];
}

/** Yields an answer of at most `maxTokens`, a token at a time. */
export type Model = (prompt: string, maxTokens: number) => AsyncIterable<string>;

/** The demo's {@link Model}. */
export async function* backwards(prompt: string, maxTokens: number): AsyncIterable<string> {
  for (const token of tokenize(prompt).reverse().slice(0, maxTokens)) yield setImmediate(token);
}

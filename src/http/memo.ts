import { detach } from '../common/text.js';

const MAX_ENTRIES = 16_384;
const MAX_TEXT = 256;

/** `compute`, remembering recent results in bounded memory: clients repeat themselves, and choose the text. */
export function memo<Result extends object | string>(compute: (text: string) => Result): (text: string) => Result {
  const results = new Map<string, Result>();
  return (text) => {
    if (text.length > MAX_TEXT) return compute(text);
    let result = results.get(text);
    if (result === undefined) {
      if (results.size >= MAX_ENTRIES) results.clear();
      const own = detach(text);
      result = compute(own);
      results.set(own, result);
    }
    return result;
  };
}

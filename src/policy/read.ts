import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { HeadgateError } from '../common/errors.js';

const MAX_BYTES = 10_000_000;

/** A policy file's text. It reads no further than the limit, whatever the file says of its size. */
export async function readPolicyText(file: string | URL): Promise<string> {
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES })).catch((cause: Error) => {
    throw new HeadgateError('INVALID_POLICY', `Cannot read the policy ${file}: ${cause.message}.`, { cause });
  });
  if (bytes.length > MAX_BYTES) {
    const remedy = 'Check that it is the policy; if it lists very many callers, look them up with identify instead.';
    throw new HeadgateError('INVALID_POLICY', `${file} is over 10 MB. ${remedy}`);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new HeadgateError('INVALID_POLICY', `${file} is not UTF-8 text. Save it as UTF-8.`, { cause });
  }
}

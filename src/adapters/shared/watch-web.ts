import { onAbort } from '../../common/abort.js';
import type { Lifecycle } from '../../http/response/lifecycle.js';

// The watchers' promises are awaited before the response is complete, because an edge runtime may stop right after it.

type Chunk = Awaited<ReturnType<ReadableStreamDefaultReader<Uint8Array>['read']>>;

/**
 * Calls `handle`, and reports to `lifecycle` what happens to its response. The result may be a copy of that response.
 * If the response only stands in for one that the handler sends itself, `sentInstead` gives that one, once it is sent.
 */
export async function watchWebResponse(
  lifecycle: Lifecycle<Response>,
  request: Request,
  handle: () => Promise<Response | undefined>,
  sentInstead: (response: Response) => Promise<Response> | undefined,
): Promise<Response | undefined> {
  const { signal } = request;
  let hangingUp = signal.aborted ? lifecycle.hungUp() : undefined;
  const stopListening = onAbort(signal, () => {
    hangingUp = lifecycle.hungUp();
  });
  lifecycle.watch({ onEnd: stopListening });

  async function answer(response: Response): Promise<void> {
    await Promise.all([hangingUp, lifecycle.answered()]);
    await lifecycle.responded(response.status, response);
  }

  let response: Response | undefined;
  try {
    response = await handle();
  } catch (error) {
    // The platform will answer with 500.
    await answer(new Response(null, { status: 500 }));
    await lifecycle.ended('finished');
    throw error;
  }
  const sending = response && sentInstead(response);
  await answer(sending ? await sending : (response ?? new Response(null)));
  const sendsBody = !sending && response?.body && !response.body.locked && request.method !== 'HEAD';
  if (sendsBody && !signal.aborted) return watchBody(lifecycle, response as Response);
  await lifecycle.ended('finished');
  return response;
}

/** A copy of `response` that ends the request when its body has been read to the end, fails or is cancelled. */
async function watchBody(lifecycle: Lifecycle<Response>, response: Response): Promise<Response> {
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  // Every body looks like a stream, but most are one chunk that is ready at once. Sent whole, they keep their length.
  const reads = [reader.read(), reader.read()];
  const [first, second] = (await ifReady(Promise.all(reads))) ?? [];
  if (second?.done) {
    await lifecycle.ended('finished');
    return new Response(first?.value as Uint8Array<ArrayBuffer> | undefined, response);
  }

  let isCancelled = false;
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    let chunk: Chunk;
    try {
      chunk = await (reads.shift() ?? reader.read());
    } catch (error) {
      await lifecycle.ended('failed');
      throw error;
    }
    if (chunk.done) await lifecycle.ended('finished');
    if (isCancelled) return;
    if (chunk.done) controller.close();
    else controller.enqueue(chunk.value);
  }
  async function cancel(reason: unknown): Promise<void> {
    isCancelled = true;
    await Promise.all([lifecycle.ended('abandoned'), reader.cancel(reason)]);
  }
  return new Response(new ReadableStream({ pull, cancel }, { highWaterMark: 0 }), response);
}

/** The promise's value, unless it rejects or has to wait for a later turn of the event loop. */
function ifReady<Value>(promise: Promise<Value>): Promise<Value | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(undefined), 0);
    promise.then(resolve, () => resolve(undefined)).then(() => clearTimeout(timer));
  });
}

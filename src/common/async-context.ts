type Run = <Result>(task: () => Result) => Result;

// The module is asked for at run time, so that this file also loads on platforms that do not have it.
const { process } = globalThis;
const hooks = process?.versions?.node === undefined ? undefined : process.getBuiltinModule?.('async_hooks');

/**
 * Runs `task` in the `AsyncLocalStorage` context in which Headgate was loaded. Start a timer this way if it may outlive
 * the request that starts it. Otherwise the timer keeps that request's data in memory, and its logs name that request.
 */
export const outsideRequest: Run = hooks?.AsyncLocalStorage.snapshot?.() ?? ((task) => task());

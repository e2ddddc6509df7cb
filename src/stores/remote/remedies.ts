/** What to do about a backend's errors that do not pass by themselves, by their message. */
export type Remedies = readonly (readonly [message: RegExp, remedy: string])[];

/** The same error, with a `remedy` for the log if one fits. */
export function withRemedy(error: unknown, remedies: Remedies): unknown {
  const remedy = remedies.find(([message]) => message.test((error as Error).message))?.[1];
  return remedy === undefined ? error : Object.assign(error as Error, { remedy });
}

/** `'connecting'` also covers a client that is waiting to try again. A `'closed'` one will not connect by itself. */
export type ClientState = 'ready' | 'connecting' | 'closed';

/** How a connection can be open and yet of no use: it gives no answer, or it leads to a server that takes no writes. */
export type Symptom = 'silent' | 'read-only';

/** The hash slot of a command's keys, if they have a hash tag. Only a Cluster client needs it. */
export type Slot = number | undefined;

/** The events of a client. */
export interface ClientEvents {
  on(event: string, listener: (error: Error) => void): unknown;
}

/** What differs between the families of Redis clients. */
export interface Driver {
  /** Whether the client is known to lead to a Cluster. */
  readonly isCluster: boolean;
  /** Whether commands reach a server in the order in which they were sent. */
  readonly keepsOrder: boolean;
  /** Undefined if the client is hidden behind a function. */
  readonly events: ClientEvents | undefined;
  state(): ClientState;
  eval(script: string, keys: string[], args: string[]): Promise<unknown>;
  evalSha(sha: string, keys: string[], args: string[]): Promise<unknown>;
  /** Starts a client that connects only when it is first used. */
  start?(): void;
  /** Names the Cluster node that the client uses for the slot. */
  nodeOf?(slot: Slot): string | undefined;
  /** Has the client look up who serves each slot. While the slot's node is silent but connected, it never would. */
  findNodes?(slot: Slot): unknown;
  /** Closes the connection that serves the slot and opens a new one, if the client allows that. */
  reconnect(slot: Slot, symptom: Symptom): unknown;
}

import type { Topology } from '../test/support/topologies.js';
import type { Entry } from './ledger.js';

/** The limit that all processes press against. Up to 64, a sliding window is exact. */
export const LIMIT = 40;
export const WINDOW_MS = 1000;

/** What a worker is told when it starts. */
export interface Orders {
  family: string;
  topology: Topology;
  port: number;
  seed: number;
  /** Whether to add the load that tests memory and the limit, beside the ledger's. */
  fullLoad: boolean;
}

/** A call that Redis admitted, at some moment between these two. */
export interface Admission {
  key: string;
  sentAt: number;
  answeredAt: number;
}

/** What a worker has seen since its last report. */
export interface Report {
  calls: number;
  degraded: number;
  longestWaitMs: number;
  admissions: Admission[];
  entries: Entry[];
  usedBytes: number;
}

// What the page and its server say to each other. The page posts a command to its own URL.

/** A change to one client. Without `rule`, which is a rule's `id`, it applies under every rule. */
export type ClientChange = { query: string; rule?: string } & (
  | { action: 'reset' | 'unblock' }
  | { action: 'block'; duration: string }
);

/** `query` is an address, an id or a key as a person knows it, or a client as events show it. */
export type PageCommand =
  { action: 'overview' } | { action: 'blocks' } | { action: 'lookup'; query: string } | ClientChange;

/** The answer to each command. */
export interface Answers {
  overview: Overview;
  blocks: BlockList;
  lookup: ClientReport;
  reset: ChangeResult;
  unblock: ChangeResult;
  block: ChangeResult;
}

/** How many decisions went each way. */
export interface DecisionCounts {
  allowed: number;
  refused: number;
}

/** A rule, and what it has decided lately in this process. */
export interface RuleSummary extends DecisionCounts {
  id: string;
  name: string;
  /** What it covers and allows. */
  sentences: string[];
  shadow: boolean;
  /** Under a limit on simultaneous requests: the slots that this process holds now. */
  heldSlots?: number;
}

/** A client that this process has refused lately. */
export interface RefusedClient {
  /** The `id` of the rule that refused it. Absent for an address in `refuse`. */
  rule?: string;
  /** An address, `id:…`, or `key:…` with a digest. */
  client: string;
  refused: number;
  /** The method and path of its last refused request. */
  request: string;
  address: string;
}

/** How a store is doing. */
export interface StoreSummary {
  name: string;
  /** Whether other processes can use the same counts. */
  shared: boolean;
  up: boolean;
  usedBytes?: number;
  /** While it is down: what happens to requests. */
  effects: string[];
}

/** The requests that were shed. */
export interface ShedSummary {
  total: number;
  byPriority: Record<string, number>;
  byBottleneck: Record<string, number>;
}

/** Requests in each second, as columns. */
export type Timeline = [epochSeconds: number[], allowed: number[], refused: number[], shed: number[]];

/** This process's last ten minutes, and its stores. */
export interface Overview extends DecisionCounts {
  /** Names this process: its host and process id. */
  process: string;
  /** With several, a request is counted once by each that it meets. */
  middlewareCount: number;
  /** Present if a middleware sheds load. */
  shed?: ShedSummary;
  timeline: Timeline;
  rules: RuleSummary[];
  clients: RefusedClient[];
  stores: StoreSummary[];
}

/** A block or a lockout that is in force. */
export interface ListedBlock {
  rule: string;
  ruleName: string;
  client: string;
  remainingMs: number;
}

/** The blocks in the stores, the longest first. */
export interface BlockList {
  blocks: ListedBlock[];
  /** Why blocks may be missing from the list. */
  problems: string[];
}

/** What would happen to a client's next request. */
export type Verdict = 'allowed' | 'refused' | 'blocked' | 'unknown';

/** A client's usage of one limit. */
export interface UsageMeter {
  /** The limit in words, after the tier or route that it is for. */
  label: string;
  used: number;
  limit: number;
  /** What is left or over, and when it is full again. */
  detail: string;
  state: 'within' | 'spent' | 'overage';
}

/** Where a client stands under one rule. */
export interface RuleStanding {
  rule: string;
  name: string;
  shadow: boolean;
  verdict: Verdict;
  /** The verdict as a sentence. */
  summary: string;
  /** What the figures are based on, and what the page cannot know. */
  notes: string[];
  usage: UsageMeter[];
  /** Whether a counter of the client's was found, so that it can be reset or blocked. */
  changeable: boolean;
  hasBlock: boolean;
}

/** Where a client stands under every rule. */
export interface ClientReport {
  title: string;
  verdict: Verdict;
  summary: string;
  notes: string[];
  rules: RuleStanding[];
}

/** What a change did, and what it could not do. */
export interface ChangeResult {
  sentences: string[];
}

import type { AlgorithmName } from '../../../limits/limit.js';
import { CLAIM, LIMIT_SET, RUN, type Shape } from '../wire.js';
import { declareParameters, declareVariables, limitLength } from './algorithm.js';
import { luaOf } from './algorithms/index.js';
import { keyIndex, SAVE_STRING, slotId } from './state.js';
import { lua } from './template.js';

/** One limit of a shape. */
interface Step {
  readonly name: AlgorithmName;
  /** The offset of its claim in the run. */
  readonly claimAt: number;
  /** Its own offset in its limit set. */
  readonly limitAt: number;
}

/** How many numbers a limit has in a short result. */
const CONSUME_LENGTH = 2;
const PEEK_LENGTH = 3;

/**
 * Lua that decides calls of one shape for as long as they fit with units to spare, which is most of all traffic. It
 * makes no table and, for limits that keep a string, calls no Lua function. At any other call it stops, and has changed
 * nothing for that call.
 *
 * Reads `batch`, `run` and `consuming`. Advances `callsLeft`, `use`, `reply` and `replyLength`.
 */
export function loopFor(shape: Shape): string {
  const steps = stepsOf(shape);
  return lua`
    -- ${shape.map((names) => names.join(' and ')).join('; ')}
    ${[...new Set(shape.flat())].flatMap((name) => luaOf(name).functions ?? [])}
    ${readLimit(steps[0])}
    while callsLeft > 0 do
      local nextUse = use
      ${checkAndCharge(steps, 0)}
      replyLength = replyLength + (consuming and ${steps.length * CONSUME_LENGTH} or ${steps.length * PEEK_LENGTH})
      use, callsLeft = nextUse, callsLeft - 1
    end`;
}

function stepsOf(shape: Shape): Step[] {
  const steps: Step[] = [];
  for (const [claim, names] of shape.entries()) {
    let limitAt: number = LIMIT_SET.limits;
    for (const name of names) {
      steps.push({ name, claimAt: RUN.claims + claim * CLAIM.length, limitAt });
      limitAt += limitLength(luaOf(name));
    }
  }
  return steps;
}

/** Declares `cost` and the limit's parameters. */
function readLimit({ name, claimAt, limitAt }: Step): string {
  return lua`
    local limitAt, cost = batch[run + ${claimAt + CLAIM.limitSet}] + ${limitAt}, batch[run + ${claimAt + CLAIM.cost}]
    ${declareParameters(luaOf(name))}`;
}

const STOP_AT_A_PENALTY = lua`
  if withPenalties then
    nextUse = nextUse + 1
    if heads[${keyIndex('nextUse')}] then break end
  end`;

/**
 * The next limit's code goes between this limit's check and its charge, in a block with its own variables.
 * So every limit is checked before any is charged.
 */
function checkAndCharge(steps: readonly Step[], index: number): string {
  const algorithm = luaOf(steps[index].name);
  const { isHistory, holdsSlots, clearTime = 'wasClearAt' } = algorithm;
  const laterLimits =
    index + 1 === steps.length
      ? ''
      : lua`
          do
            ${readLimit(steps[index + 1])}
            ${checkAndCharge(steps, index + 1)}
          end`;
  // A short result cannot say that a history has an entry later than this hit, as after the clock has stepped back.
  const hasLaterEntry = isHistory ? ' or (wasClearAt and newest > hitTime)' : '';
  return lua`
    ${steps[index].limitAt === LIMIT_SET.limits ? STOP_AT_A_PENALTY : ''}
    nextUse = nextUse + 1
    local i = ${keyIndex('nextUse')}
    ${holdsSlots ? `local slot = consuming and ${slotId('nextUse')}` : ''}
    ${declareVariables(algorithm)}
    do
      ${algorithm.load}
    end
    local remaining = size - used - cost
    if remaining <= 0${hasLaterEntry} then break end
    ${laterLimits}
    if consuming then
      ${algorithm.charge}
      ${algorithm.save ?? SAVE_STRING}
      ${setReply(index * CONSUME_LENGTH, 'remaining', isHistory ? 'oldest + window - now' : `${holdsSlots ? clearTime : 'clearAt'} - now`)}
    else
      ${setReply(index * PEEK_LENGTH, 'size - used', `used > 0 and ${clearTime} - now or 0`, isHistory ? 'used > 0 and oldest + window - now or 0' : '0')}
    end`;
}

function setReply(offset: number, ...values: string[]): string[] {
  return values.map((value, index) => `reply[replyLength + ${offset + index + 1}] = ${value}`);
}

import { RECEIPT_TTL_MS } from '../../remote/backend.js';
import { HEADER, REPLY, STATUS } from '../wire.js';
import { lua } from './template.js';

// The steps that `Batch` describes. A receipt is the batch's sequence and, if the batch was applied, its reply.

const SEQUENCE_SIZE = 8;

const saveReceipt = (value: string): string => `call('SET', KEYS[#KEYS], ${value}, 'PX', '${RECEIPT_TTL_MS}')`;

/** Reads `batch`, `stored`, `now` and `status`. Declares `sequence`. Ends the script unless the batch is new and in time. */
export const CHECK_RECEIPT = lua`
  -- A batch is applied at most once, and never after its deadline.
  local sequence, deadline, receipt = batch[${HEADER.sequence}], batch[${HEADER.deadline}], stored[#KEYS]
  if receipt and #receipt >= ${SEQUENCE_SIZE} then
    local latest = unpackBytes('<d', receipt)
    if latest == sequence and #receipt > ${SEQUENCE_SIZE} then
      local reply = cmsgpack.unpack(receipt:sub(${SEQUENCE_SIZE} + 1))
      reply[${REPLY.time}], reply[${REPLY.status}] = now, status
      return reply
    end
    if latest >= sequence then return {now, status + ${STATUS.notApplied}} end
  end
  if now > deadline then
    ${saveReceipt("packBytes('<d', sequence)")}
    return {now, status + ${STATUS.notApplied}}
  end`;

/** Reads `sequence` and `reply`. MessagePack keeps every number exact, where `cjson` would round to 14 digits. */
export const WRITE_RECEIPT = saveReceipt("packBytes('<d', sequence) .. cmsgpack.pack(reply)");

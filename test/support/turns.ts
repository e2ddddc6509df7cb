/** Runs `work`, and calls `onTurn` in each turn of the event loop meanwhile. Gives the result and the number of turns. */
export async function countingTurns(work, onTurn = () => {}) {
  let turns = 0;
  const timer = setInterval(() => {
    turns++;
    onTurn();
  }, 0);
  try {
    return { result: await work(), turns };
  } finally {
    clearInterval(timer);
  }
}

const { stderr } = process;

/** One line on standard error, rewritten in place. Off a terminal it shows only what `print` is given. */
export function progressLine(total) {
  const startedAt = performance.now();
  let steps = 0;
  const write = (text) =>
    stderr.isTTY && stderr.write(`\r\x1b[K${text.slice(0, (stderr.columns || 80) - 1)}`);
  const show = (text) =>
    write(`[${steps}/${total}] ${Math.round((performance.now() - startedAt) / 1000)} s  ${text}`);
  return {
    show,
    step(text) {
      steps++;
      show(text);
    },
    print(text) {
      write('');
      console.error(text);
    },
    clear: () => write(''),
  };
}

// Reads lines from standard input. `import TRACE` imports that file in place of the last. Any other
// line is SQL, and is answered with the first cell of each row, a line each, and an empty line.
import readline from 'node:readline';
import { load } from './trace_processor.mjs';

let query;
for await (const line of readline.createInterface({ input: process.stdin })) {
  if (line.startsWith('import ')) query = await load(line.slice('import '.length));
  else console.log(query(line).rows.map(([cell]) => `${cell}\n`).join(''));
}

// serve.mjs TRACE
// Imports TRACE, then answers each line of SQL on standard input with the first cell of each row,
// a line each, and an empty line.
import readline from 'node:readline';
import { load } from './trace_processor.mjs';

const query = await load(process.argv[2]);
for await (const sql of readline.createInterface({ input: process.stdin })) {
  console.log(query(sql).rows.map(([cell]) => `${cell}\n`).join(''));
}

// Runs a WebAssembly program. A panic traps, and so fails this script.
import fs from 'node:fs';
import { WASI } from 'node:wasi';

const wasi = new WASI({ version: 'preview1' });
const imports = { wasi_snapshot_preview1: wasi.wasiImport };
const { instance } = await WebAssembly.instantiate(fs.readFileSync(process.argv[2]), imports);
process.exit(instance.exports._start ? wasi.start(instance) : instance.exports.main());

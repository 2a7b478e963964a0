// Prints the folder that holds Perfetto's own Python package, fetching it on first use.
import { execFileSync } from 'node:child_process';
import { cached } from './install.mjs';

const PIP = ['-m', 'pip', 'install', '--quiet', '--only-binary=:all:'];
const PACKAGES = ['perfetto==0.59.1', 'protobuf==6.33.0'];

const install = (scratch) =>
  execFileSync('python3', [...PIP, '--target', scratch, ...PACKAGES], { stdio: ['ignore', 'ignore', 'pipe'] });
process.stdout.write(cached('python-0.59.1', install));

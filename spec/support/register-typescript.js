// Loaded by `--import`. Unlike tsx's own entry, it also takes effect in worker threads on Node 20.
import { register } from 'tsx/esm/api';

register();

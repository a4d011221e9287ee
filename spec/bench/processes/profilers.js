// The profiles of --cpu-prof and --heap-prof, but only of the measured part of a run, and with garbage counted.
import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector';

/** Starts those that have a file. Gives the function that stops them and writes the files. */
export function startProfilers({ cpuProfile, heapProfile }, messages) {
  const session = new Session();
  session.connect();
  // Within one thread, the inspector answers before `post` returns.
  const post = (method, parameters) => {
    let outcome;
    session.post(method, parameters, (error, result) => (outcome = { error, result }));
    if (outcome.error) throw outcome.error;
    return outcome.result;
  };

  if (cpuProfile) {
    post('Profiler.enable');
    post('Profiler.setSamplingInterval', { interval: 250 });
    post('Profiler.start');
  }
  if (heapProfile) {
    post('HeapProfiler.startSampling', {
      samplingInterval: 32_768,
      includeObjectsCollectedByMinorGC: true,
      includeObjectsCollectedByMajorGC: true,
    });
  }
  return () => {
    const cpu = cpuProfile && post('Profiler.stop');
    const heap = heapProfile && post('HeapProfiler.stopSampling');
    if (cpu) writeFileSync(cpuProfile, JSON.stringify({ ...cpu.profile, messages }));
    if (heap) writeFileSync(heapProfile, JSON.stringify({ ...heap.profile, messages }));
  };
}

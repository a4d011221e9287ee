// The module that a worker thread runs. The build puts the whole of worker-main.ts here in place of this import.
export const workerSource = `import ${JSON.stringify(new URL('./worker-main.js', import.meta.url))}`;

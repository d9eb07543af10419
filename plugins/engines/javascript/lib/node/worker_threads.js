// Node's `worker_threads` module, as far as a program needs it to learn that it is no worker.

module.exports = { isMainThread: true, parentPort: null, threadId: 0, workerData: null };

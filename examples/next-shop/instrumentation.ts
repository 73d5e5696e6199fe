export async function register(): Promise<void> {
  if (process.env.NEXT_RUNTIME === 'nodejs') {
    await (await import('./lib/seed')).seed();
    (await import('./lib/worker')).startWorker();
  }
}

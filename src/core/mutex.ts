const ignore = (): void => {};

/** Runs async tasks one at a time, in the order of the calls. */
export class Mutex {
  /** Resolves when the tasks that have been added so far have settled. */
  tail: Promise<void> = Promise.resolve();

  runExclusive<Result>(task: () => Promise<Result>): Promise<Result> {
    const result = this.tail.then(task);
    this.tail = result.then(ignore, ignore);
    return result;
  }
}

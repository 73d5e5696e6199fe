import { createHash } from 'node:crypto';

/** A deterministic pseudorandom generator. */
export class Random {
  private drawCount = 0;

  constructor(private readonly seed: string) {}

  /** Returns an integer from `min` to `max`, inclusive. */
  nextInteger(min: number, max: number): number {
    const draw = createHash('md5').update(`${this.seed}:${this.drawCount++}`).digest().readUInt32BE();
    return min + (draw % (max - min + 1));
  }

  nextBoolean(percent: number): boolean {
    return this.nextInteger(1, 100) <= percent;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.nextInteger(0, items.length - 1)]!;
  }

  /** Returns a key, with a probability proportional to its weight. */
  pickWeighted<Key extends string>(weights: Record<Key, number>): Key {
    return this.pick(Object.entries<number>(weights).flatMap(([key, weight]) => Array(weight).fill(key)));
  }
}

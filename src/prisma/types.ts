/** A PrismaClient of Prisma 6 or 7. Plain, extended and global-`omit` clients all match. */
interface Prisma7ClientLike {
  $connect(): Promise<void>;
  $transaction<Result>(work: (tx: unknown) => Promise<Result>): Promise<Result>;
}

/** What Prisma 8's `postgres()` returns. */
export interface Prisma8ClientLike {
  readonly contract: { readonly target: 'postgres' };
  readonly orm: object;
  transaction(work: never): Promise<unknown>;
}

/** What orderonce requires of the application's client. */
export type PrismaClientLike = Prisma7ClientLike | Prisma8ClientLike;

/** The application's client as it appears inside a transaction. */
export type TransactionClient<Client> = Client extends {
  readonly contract: { readonly target: string };
  transaction(work: infer Work): unknown;
}
  ? Work extends (tx: infer Tx) => unknown
    ? Tx
    : never
  : Omit<Client, '$connect' | '$disconnect' | '$on' | '$use' | '$extends'>;

import type { Pool } from 'pg';
import type { PoolConfig } from '../../dialects/pool-config';
import type { Prisma8ClientLike } from '../../prisma/types';
import type { Project } from '../project/project';
import { readEmittedContract } from './project';

/** Calls `work` with a Prisma 8 client and its pool, and closes them afterwards. */
export async function withPrisma8Client<Result>(
  project: Project,
  config: PoolConfig,
  work: (prisma: Prisma8ClientLike, pool: Pool) => Promise<Result>,
): Promise<Result> {
  const loadModule = (path: string) =>
    require(project.resolveModule(`@prisma/orm-postgres/${path}`, '@prisma/orm-postgres'));
  const contract = readEmittedContract(project.contract!.file);
  const { postgres15, postgresDriver } = loadModule('config');
  const pool: Pool = new (require(project.resolveModule('pg', 'pg')).Pool)(config);
  // A client of the project's contract would need the runtime of each of its extensions. orderonce only reads its models.
  const client = loadModule('runtime').default({
    contract: loadModule('contract-builder').defineContract({
      requiredCapabilities: [...postgres15, ...postgresDriver],
    }),
    pg: pool,
    verifyContractSignature: false,
  });
  try {
    return await work({ ...client, contract }, pool);
  } finally {
    await client.close();
    await pool.end();
  }
}

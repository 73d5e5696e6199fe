import { DBOS } from '@dbos-inc/dbos-sdk';
import { PrismaDataSource } from '@dbos-inc/prisma-datasource';
import { openSession } from '../../test/support/create-database';
import { createClient, type PrismaClient } from '../client';
import { POOL_SIZE, type Basket, type Contender, type ContenderOptions } from '../workload';
import { LONG_TIMEOUT_OPTIONS, writeOrder } from './textbook';

export function createDataSource(url: string): PrismaDataSource<PrismaClient> {
  const prisma = createClient(url, {
    size: POOL_SIZE,
    plain: true,
    transactionOptions: LONG_TIMEOUT_OPTIONS,
  });
  return new PrismaDataSource<PrismaClient>('shop', prisma);
}

/**
 * prisma-datasource 5.1.10, the latest, checks for its table at startup with a helper that SDK 5.3 has removed.
 * This creates the table with the SDK's own migration and supplies the helper. No measured code is changed.
 */
async function installDataSourceTable(url: string): Promise<void> {
  const sdk = require('@dbos-inc/dbos-sdk/datasource');
  const session = await openSession(url);
  await sdk.initializeDataSourceSchemaPG(session.query).finally(session.close);
  sdk.checkSchemaInstallationPG = () => 'SELECT true AS schema_exists, true AS table_exists';
}

export async function launchDbos(url: string): Promise<void> {
  await installDataSourceTable(url);
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    systemDatabasePoolSize: POOL_SIZE,
    logLevel: 'error',
    runAdminServer: false,
  });
  return DBOS.launch();
}

/** The textbook's writes as one transaction of a workflow. DBOS stores the ids and results itself. */
export async function start(url: string, options?: ContenderOptions): Promise<Contender> {
  const source = createDataSource(url);
  const write = source.registerTransaction(
    (basket: Basket) => writeOrder(source.client, basket, DBOS.workflowID!, options),
    {
      name: 'writeOrder',
    },
  );
  const placeOrder = DBOS.registerWorkflow((basket: Basket) => write(basket), { name: 'placeOrder' });
  await launchDbos(url);
  return { execute: (basket, requestId) => DBOS.withNextWorkflowID(requestId, () => placeOrder(basket)) };
}

import { findFreePort, startServer, type Server } from '../../scripts/server';
import { runSql } from '../support/create-database';
import { waitUntil } from '../support/until';

/** Starts a Galera cluster of Debian's MariaDB, on loopback only. */
export async function startGalera(size: number): Promise<Server[]> {
  const nodes: Server[] = [];
  const members: string[] = [];
  while (nodes.length < size) {
    const [group, ist, sst] = [await allocateAddress(), await allocateAddress(), await allocateAddress()];
    const node = await startServer('mariadb', {
      args: [
        '--wsrep-on=ON',
        '--wsrep-provider=/usr/lib/galera/libgalera_smm.so',
        '--binlog-format=ROW',
        '--innodb-autoinc-lock-mode=2',
        // An applier that fails to abort a local transaction waits this long, and stalls the commits behind
        // it (MDEV-30161). The default of 50 s exceeds a call's timeout. orderonce sets its own wait for its sessions.
        '--innodb-lock-wait-timeout=5',
        `--wsrep-cluster-address=gcomm://${members.join(',')}`,
        `--wsrep-node-address=${group}`,
        `--wsrep-provider-options=gmcast.listen_addr=tcp://${group};ist.recv_addr=${ist};ist.recv_bind=${ist};gcache.size=16M`,
        '--wsrep-sst-method=rsync',
        `--wsrep-sst-receive-address=${sst}`,
      ],
    });
    nodes.push(node);
    members.push(group);
    await waitUntil(async () => (await getStatusVariable(node, 'wsrep_local_state_comment')) === 'Synced');
  }
  return nodes;
}

export async function getStatusVariable(node: Server, name: string): Promise<string> {
  return (await runSql(node.url, `SHOW GLOBAL STATUS LIKE '${name}'`))[0]!.Value;
}

const allocateAddress = async (): Promise<string> => `127.0.0.1:${await findFreePort()}`;

import { diagnoseByMessage, type ErrorCodes, type ErrorMessages } from '../error-codes';

/** Error numbers of SQL Server and Azure SQL. */
export const SQLSERVER_CODES: ErrorCodes = {
  207: 'schema', // invalid column name
  208: 'schema', // invalid object name
  596: 'connection', // the session was killed
  615: 'connection', // Azure: the database has just moved, and its id is stale
  926: 'connection', // Azure: the old primary is shutting down its log
  976: 'read_only', // the database is now a secondary that takes no queries
  1204: 'pool', // the server has no memory for more locks
  1205: 'conflict', // chosen as a deadlock's victim
  1222: 'lock_timeout', // LOCK_TIMEOUT passed
  2601: 'unique', // a duplicate in a unique index
  2627: 'unique', // a duplicate in a primary key or a unique constraint
  3902: 'connection', // COMMIT found no transaction
  3906: 'read_only', // the database is read-only
  3960: 'conflict', // an update conflict under snapshot isolation
  3971: 'connection', // the server could not resume the transaction
  4060: 'access', // the database cannot be opened. The driver has retried that, so the name is likely wrong
  4221: 'connection', // a secondary is not ready for logins
  6005: 'connection', // SHUTDOWN is in progress
  10928: 'pool', // Azure: the database's limit of workers or sessions
  10929: 'pool', // Azure: the server is too busy to go above the database's minimum
  10936: 'pool', // Azure: the elastic pool's limit of workers or sessions
  18456: 'access', // the login failed
  40143: 'connection', // Azure: a failure during a failover
  40197: 'connection', // Azure: an upgrade or a failover
  40501: 'connection', // Azure: the service is busy, and ends the session
  40540: 'connection', // Azure: a failure during a failover
  40613: 'connection', // Azure: the database is moving or resuming
  41301: 'conflict', // memory-optimized tables: a transaction that this one depended on failed
  41302: 'conflict', // memory-optimized tables: a write conflict
  41305: 'conflict', // memory-optimized tables: repeatable read validation failed
  41325: 'conflict', // memory-optimized tables: serializable validation failed
  42108: 'connection', // Azure: the SQL pool is paused
  42109: 'connection', // Azure: the SQL pool is warming up
  49918: 'pool', // Azure: not enough resources for the request
  49919: 'pool', // Azure: too many create or update operations
  49920: 'pool', // Azure: too many operations
};

/** The driver drops the number of an error at login, which leaves the message. */
const LOGIN_MESSAGES: ErrorMessages = [
  [/Could not find database ID|marked SUSPECT by recovery/, 'connection'], // 615, 926
  [/participating in an availability group/, 'connection'], // 976
  [/^Login to read-secondary failed/, 'connection'], // 4221
  [/^SHUTDOWN is in progress/, 'connection'], // 6005
  [/^Resource ID ?:/, 'pool'], // 10928, 10929, 10936
  [/^The service has encountered an error/, 'connection'], // 40143, 40197, 40540
  [/^The service is currently busy/, 'connection'], // 40501
  [/is not currently available/, 'connection'], // 40613
  [/SQL pool (is warming up|since it is paused)/, 'connection'], // 42108, 42109
  [/^Cannot process (create or update )?request/, 'pool'], // 49918, 49919, 49920
];

/** The codes of `mssql` and `tedious`. */
export const MSSQL_CODES: ErrorCodes = {
  EABORT: 'connection', // the server ended the transaction
  ECLOSE: 'connection', // the connection closed during a request
  ECONNCLOSED: 'connection', // the pool's connection is closed
  EINVALIDSTATE: 'connection', // a request on a connection that is no longer logged in
  ELOGIN: diagnoseByMessage(LOGIN_MESSAGES, 'access'), // the server refused the login
  ENOTBEGUN: 'connection', // the transaction ended with its connection
  ENOTOPEN: 'connection', // the pool is not open
  ESOCKET: diagnoseByMessage([[/certificate/i, 'access']], 'connection'), // the socket or the TLS handshake failed
  ETIMEOUT: 'connection', // no response to a login or a request
};

/** Errors of `mssql` and of its adapter that have no code. */
export const MSSQL_MESSAGES: ErrorMessages = [
  [/^The connection ended/, 'connection'], // closed during the login
  [/^Failed to acquire a connection from the pool/, 'pool'], // the pool's timeout
];

import { diagnoseByMessage, type ErrorCodes, type ErrorMessages } from '../error-codes';

/** Permanent login failures. */
const PERMANENT_LOGIN_MESSAGES: ErrorMessages = [
  [/Access denied|is not allowed to connect/, 'access'], // a wrong user, password or host
  [/Unknown database/, 'access'], // a wrong database
  [/RSA public key|authentication (plugin|protocol)/i, 'access'], // a method that the driver cannot use
  [/Plugin '\w+' is not loaded/, 'access'], // one that the server has dropped, as 8.4 has mysql_native_password
  [/password has expired|is blocked because of/, 'access'], // an account or a host that an administrator must unlock
  [/certificate|insecure transport|requires TLS|ssl not enabled/i, 'access'], // incompatible TLS settings
  [/Unknown system variable|can't be set to the value/, 'access'], // a wrong session variable
];

/** The messages of Vitess, and so PlanetScale, for error 1105. */
const VITESS_MESSAGES: ErrorMessages = [
  [/primary is not serving|current keyspace is being resharded/, 'connection'], // a failover or a cutover
  [/no healthy (tablet|endpoints)/, 'connection'], // vtgate has no tablet for the query
  [/vttablet: rpc error: code = (Unavailable|Aborted) /, 'connection'], // the tablet or transaction is gone
  [/transaction pool connection limit exceeded/, 'pool'], // the tablet has no free connection
];

/** Error numbers of MySQL and MariaDB, of the proxies in front of them, and of the `mariadb` driver. */
export const MYSQL_CODES: ErrorCodes = {
  1020: 'conflict', // ER_CHECKREAD: the row changed after MariaDB took the snapshot
  1040: 'pool', // ER_CON_COUNT_ERROR: too many connections
  1041: diagnoseByMessage([[/Transaction throttled/, 'pool']]), // ER_OUT_OF_RESOURCES, and Vitess's throttler
  1044: 'access', // ER_DBACCESS_DENIED_ERROR
  1045: 'access', // ER_ACCESS_DENIED_ERROR
  1047: 'connection', // ER_UNKNOWN_COM_ERROR: a Galera node is not ready, and drops its clients
  1049: 'access', // ER_BAD_DB_ERROR
  1053: 'connection', // ER_SERVER_SHUTDOWN
  1054: 'schema', // ER_BAD_FIELD_ERROR
  1062: 'unique', // ER_DUP_ENTRY
  1105: diagnoseByMessage(VITESS_MESSAGES), // ER_UNKNOWN_ERROR
  1146: 'schema', // ER_NO_SUCH_TABLE
  1152: 'connection', // ER_ABORTING_CONNECTION
  1158: 'connection', // ER_NET_READ_ERROR
  1159: 'connection', // ER_NET_READ_INTERRUPTED
  1160: 'connection', // ER_NET_ERROR_ON_WRITE
  1161: 'connection', // ER_NET_WRITE_INTERRUPTED
  1180: 'conflict', // ER_ERROR_DURING_COMMIT: Galera could not replicate the transaction
  1203: 'pool', // ER_TOO_MANY_USER_CONNECTIONS, and a full pool in Vitess
  1205: 'lock_timeout', // ER_LOCK_WAIT_TIMEOUT
  1213: 'conflict', // ER_LOCK_DEADLOCK, and a conflict between Galera nodes
  1226: diagnoseByMessage([[/max_user_connections/, 'pool']]), // ER_USER_LIMIT_REACHED: the other limits are hourly
  1290: diagnoseByMessage([[/read.only/i, 'read_only']]), // ER_OPTION_PREVENTS_STATEMENT, also for secure-file-priv
  1317: 'connection', // ER_QUERY_INTERRUPTED: a KILL of the query or the connection, or a Vitess timeout
  1524: 'access', // ER_PLUGIN_IS_NOT_LOADED
  1792: 'read_only', // ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION
  1836: 'read_only', // ER_READ_ONLY_MODE
  1874: 'read_only', // ER_INNODB_READ_ONLY
  1927: 'connection', // ER_CONNECTION_KILLED, on MariaDB
  1969: 'statement_timeout', // ER_STATEMENT_TIMEOUT: MariaDB's max_statement_time
  2002: 'connection', // CR_CONNECTION_ERROR: a proxy could not reach the server's socket
  2003: 'connection', // CR_CONN_HOST_ERROR: a proxy could not reach the server's host
  2006: 'connection', // CR_SERVER_GONE_ERROR, forwarded by a proxy
  2013: 'connection', // CR_SERVER_LOST, forwarded by a proxy
  3024: 'statement_timeout', // ER_QUERY_TIMEOUT: MySQL's max_execution_time
  3101: 'conflict', // ER_TRANSACTION_ROLLBACK_DURING_COMMIT: a conflict in Group Replication
  3159: 'access', // ER_SECURE_TRANSPORT_REQUIRED
  3572: 'lock_timeout', // ER_LOCK_NOWAIT
  4031: diagnoseByMessage([[/inactivity/, 'connection']]), // MySQL's wait_timeout. On MariaDB, a missing trigger
  9001: 'connection', // ProxySQL timed out reaching a server
  9002: 'connection', // ProxySQL failed to reach a server
  9004: 'connection', // ProxySQL found the server offline
  9501: 'pool', // RDS Proxy timed out waiting for a connection
  45001: 'connection', // the driver's ER_CONNECTION_ALREADY_CLOSED
  45004: 'connection', // the driver's ER_CMD_NOT_EXECUTED_DESTROYED
  45009: 'connection', // the driver's ER_SOCKET_UNEXPECTED_CLOSE, as when a COMMIT's reply is lost
  45011: 'connection', // the driver's ER_UNEXPECTED_PACKET, after which it closes the connection
  45012: 'connection', // the driver's ER_CONNECTION_TIMEOUT
  45013: 'connection', // the driver's ER_CMD_CONNECTION_CLOSED
  45019: 'connection', // the driver's ER_SOCKET
  45026: 'connection', // the driver's ER_SOCKET_TIMEOUT
  45028: diagnoseByMessage(PERMANENT_LOGIN_MESSAGES, 'pool'), // the pool's timeout, which is also how it reports a failed login
  45029: diagnoseByMessage(PERMANENT_LOGIN_MESSAGES, 'connection'), // the driver's ER_SETTING_SESSION_ERROR
  45042: 'connection', // the driver's ER_PING_TIMEOUT
};

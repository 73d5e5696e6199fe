import {
  diagnoseByMessage,
  findMessage,
  type Diagnosis,
  type ErrorCodes,
  type ErrorMessages,
  type ErrorReport,
} from '../error-codes';
import { PREPARED_NAME_PATTERN } from './prepared';

/** Transient pooler errors. Neon and old PgBouncer releases do not mark these FATAL. */
const POOLER_TRANSIENT_MESSAGES: ErrorMessages = [
  [/^no more connections allowed/m, 'pool'], // PgBouncer: max_client_conn
  [/^query_wait_timeout/m, 'pool'], // PgBouncer: no server connection became free
  [/^server conn crashed/m, 'connection'], // PgBouncer lost its server connection
  [/^pgbouncer cannot connect to server/m, 'connection'], // PgBouncer: the server is down
  [/^Couldn't connect to compute node/m, 'connection'], // Neon: the compute did not start in time
  [/^Control plane request failed/m, 'connection'], // Neon could not look the compute up
  [/^Failed to acquire permit to connect/m, 'pool'], // Neon: too many concurrent logins
  [/^Too many connections? attempts/m, 'pool'], // Neon: too many concurrent compute starts
];

/** A pooler's FATAL errors. Any that is not listed counts as a lost connection. */
const POOLER_FATAL_MESSAGES: ErrorMessages = [
  [/authentication failed|wrong password/i, 'access'], // a wrong password or certificate
  [/^no such (database|user)/, 'access'], // PgBouncer: not in its configuration
  [/(database|role) "[^"]*" does not exist/, 'access'], // PgBouncer forwards the server's error
  [/no pg_hba\.conf entry|not permitted to log in|permission denied for database/, 'access'], // the same
  [/^(login rejected|not allowed)/, 'access'], // PgBouncer: its own rules refuse this user
  [/^unsupported startup parameter/, 'access'], // PgBouncer: an option in the URL
  [/^(unrecognized configuration|invalid value for) parameter/, 'access'], // PostgreSQL refuses such an option
  [/not allowed in statement pooling mode/, 'access'], // PgBouncer: this mode has no transactions
  [/(SSL|TLS) (connection |client certificate )?(is )?required/, 'access'], // the URL does not ask for TLS
  [/Tenant or user not found|^\((ENOTFOUND|ENOIDENTIFIER)\)/, 'access'], // Supavisor: a wrong project
  [/invalid format for user/i, 'access'], // Supavisor: a malformed user or database name
  [/not in tenant allow_list/, 'access'], // Supavisor: this address may not connect
  [/too many authentication/i, 'access'], // Supavisor blocks an address after wrong passwords
  [/max (clients?|pools)( connections| count)? reached/i, 'pool'], // Supavisor is full
  [/unable to check out connection|^\(ECHECKOUTTIMEOUT\)/i, 'pool'], // Supavisor: the checkout timed out
];

/** Poolers use one code for all of their errors. PostgreSQL's own ERROR with that code is permanent. */
function diagnosePoolerError({ message, severity }: ErrorReport): Diagnosis {
  const transientDiagnosis = findMessage(POOLER_TRANSIENT_MESSAGES, message);
  if (transientDiagnosis) return transientDiagnosis;
  if (severity !== 'FATAL' && severity !== 'PANIC') return 'permanent';
  return findMessage(POOLER_FATAL_MESSAGES, message) ?? 'connection';
}

/** SQLSTATEs of PostgreSQL, and of the poolers and databases that implement its protocol. */
export const POSTGRESQL_CODES: ErrorCodes = {
  '08000': 'connection', // connection_exception
  '08001': 'connection', // sqlclient_unable_to_establish_sqlconnection
  '08003': 'connection', // connection_does_not_exist
  '08004': 'connection', // sqlserver_rejected_establishment_of_sqlconnection
  '08006': 'connection', // connection_failure
  '08007': 'connection', // transaction_resolution_unknown
  '08P01': diagnosePoolerError, // protocol_violation: a wrong number of parameters, or any error of PgBouncer's
  '0A000': diagnoseByMessage([[/^cannot use serializable mode in a hot standby/m, 'read_only']]), // not supported
  '23505': 'unique', // unique_violation
  '25006': 'read_only', // read_only_sql_transaction
  '25P03': 'connection', // idle_in_transaction_session_timeout
  '25P04': 'connection', // transaction_timeout, which ends the session
  '26000': diagnoseByMessage([[PREPARED_NAME_PATTERN, 'connection']]), // invalid_sql_statement_name: no longer prepared
  '28000': 'access', // invalid_authorization_specification
  '28P01': 'access', // invalid_password
  '3D000': 'access', // invalid_catalog_name: no such database
  '3F000': 'schema', // invalid_schema_name
  '40001': 'conflict', // serialization_failure, and CockroachDB's "restart transaction"
  '40003': 'connection', // statement_completion_unknown: CockroachDB cannot tell whether it committed
  '40P01': 'conflict', // deadlock_detected
  '42703': 'schema', // undefined_column
  '42P01': 'schema', // undefined_table
  '42P05': diagnoseByMessage([[PREPARED_NAME_PATTERN, 'connection']]), // duplicate_prepared_statement
  '53300': 'pool', // too_many_connections
  '55P03': 'lock_timeout', // lock_not_available
  '57014': 'statement_timeout', // query_canceled
  '57P01': 'connection', // admin_shutdown, and pg_terminate_backend
  '57P02': 'connection', // crash_shutdown
  '57P03': 'connection', // cannot_connect_now: the server is starting or stopping
  '57P05': 'connection', // idle_session_timeout
  XX000: diagnosePoolerError, // internal_error, or any error of Supavisor's or of Neon's proxy
};

/** Errors of `pg`, and of Neon's copy of it, that have no code. */
export const PG_MESSAGES: ErrorMessages = [
  [/^Connection terminated/, 'connection'], // the socket closed, as it does when a COMMIT's reply is lost
  [/^Client (has encountered a connection error|was closed) and is not queryable/, 'connection'], // a previous query failed
  [/^timeout expired/, 'connection'], // connectionTimeoutMillis elapsed during the login
  [/^timeout exceeded when trying to connect/, 'pool'], // it elapsed while waiting for the pool
];

import { toFault, diagnose } from '../../src/dialects/diagnose';
import recorded from './rust-engine-errors.json';

/** An adapter's error as Prisma 7 wraps it in a query. */
const wrapAdapterError = (cause: object) => ({ code: 'P2010', meta: { driverAdapterError: { cause } } });
const createMysqlError = (code: number, message = '', cause?: string) =>
  wrapAdapterError({ kind: 'mysql', code, message, cause });
const createPostgresError = (code: string, message = '') =>
  wrapAdapterError({ kind: 'postgres', code, message, severity: 'ERROR' });

describe("Prisma 6.19's Rust engine, as recorded with no adapter", () => {
  test.each(recorded as [string, string, string, object][])(
    '%s: %s is %s',
    (_server, _event, diagnosis, error) => {
      expect(diagnose(error)).toBe(diagnosis);
    },
  );

  test("a raw query's number is read as the given provider's", () => {
    const error = { code: 'P2010', meta: { code: '1205', message: '' } };
    expect([diagnose(error, 'mysql'), diagnose(error, 'sqlserver')]).toEqual(['lock_timeout', 'conflict']);
  });

  test('a value that the server quotes is not parsed as an error', () => {
    const value =
      'ConnectorError(ConnectorError { user_facing_error: None, kind: QueryError(PostgresError { code: "40P01", message: "", severity: "ERROR"';
    const message = `Error in connector: Error querying the database: ERROR: bad name\n${value}`;
    expect(diagnose({ name: 'PrismaClientUnknownRequestError', message })).toBe('permanent');
  });
});

// These are built from each product's documentation or source. None of the products runs here.
test.each([
  ['ProxySQL cannot reach a server', createMysqlError(9001), 'connection'],
  ['ProxySQL lost its server', createMysqlError(2013), 'connection'],
  ['ProxySQL refuses a hostgroup', createMysqlError(9006), 'permanent'],
  ['RDS Proxy has no free connection', createMysqlError(9501), 'pool'],
  ...[
    "Plugin 'mysql_native_password' is not loaded",
    'Your password has expired. To log in you must change it',
    "Host 'app' is blocked because of many connection errors",
    'User is blocked because of too many credential errors',
  ].map((cause): any => [cause, createMysqlError(45028, 'pool timeout', cause), 'access']),
  [
    'RDS Proxy requires TLS',
    createMysqlError(45028, 'pool timeout', 'This RDS Proxy requires TLS connections.'),
    'access',
  ],
  [
    'Vitess fails over',
    createMysqlError(1105, 'target: shop.-.primary: primary is not serving, there may be'),
    'connection',
  ],
  ['Vitess cannot plan a query', createMysqlError(1105, 'VT13001: [BUG]'), 'permanent'],
  ['Group Replication finds a conflict', createMysqlError(3101), 'conflict'],
  ['CockroachDB cannot tell whether it committed', createPostgresError('40003'), 'connection'],
  [
    'PlanetScale fails over',
    { name: 'DatabaseError', status: 400, message: 'no healthy tablet available' },
    'connection',
  ],
  ['PlanetScale refuses a password', { name: 'DatabaseError', status: 401, message: '' }, 'access'],
  [
    'PlanetScale refuses a query',
    { name: 'DatabaseError', status: 400, message: 'syntax error' },
    'permanent',
  ],
  ["PlanetScale's gateway fails", { name: 'UnknownError', status: 502, message: '' }, 'connection'],
  [
    'a request gets no reply',
    new TypeError('fetch failed', { cause: new Error('other side closed') }),
    'connection',
  ],
  [
    'a request fails TLS',
    new TypeError('fetch failed', { cause: new Error('self-signed certificate') }),
    'access',
  ],
  ["SQL Server's certificate is refused", { code: 'ESOCKET', message: 'self-signed certificate' }, 'access'],
])('when %s, the error is classified correctly', (_event, error, diagnosis) => {
  expect(diagnose(error)).toBe(diagnosis);
});

test('1290 means a read-only server only if its message names a read-only option', () => {
  const diagnoseOption = (option: string) =>
    diagnose(createMysqlError(1290, `The MySQL server is running with the ${option} option`));
  expect(['--read-only', '--super-read-only', '--secure-file-priv'].map(diagnoseOption)).toEqual([
    'read_only',
    'read_only',
    'permanent',
  ]);
});

test("one database's code is not recognized for another", () => {
  // An application may raise SQLSTATE 45001 on PostgreSQL. To the mariadb driver it is a closed connection.
  const errors = [
    createPostgresError('45001'),
    createPostgresError('40613'),
    createMysqlError(1222),
    createMysqlError(25006),
    createMysqlError(2627),
  ];
  expect(errors.map((error) => diagnose(error))).toEqual(errors.map(() => 'permanent'));
});

test("a column's name does not make an error a refused login", () => {
  expect(
    diagnose(
      wrapAdapterError({ kind: 'ValueOutOfRange', cause: "Out of range value for column 'certificate'" }),
    ),
  ).toBe('permanent');
});

test('a read-only server is a fault of the connection, and a statement timeout is no fault', () => {
  expect([toFault(createPostgresError('25006'))?.reason, toFault(createPostgresError('57014'))]).toEqual([
    'connection',
    undefined,
  ]);
});

test.each([undefined, null, 'ECONNRESET', 7, { code: 'constructor' }, { message: 7, meta: null }])(
  'a thrown %j is permanent',
  (thrown) => {
    expect(diagnose(thrown)).toBe('permanent');
  },
);

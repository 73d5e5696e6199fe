import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { omitUndefined } from '../core/objects';
import { readEnum, rejectUrl, type DatabaseUrl } from './url';

/** From weakest to strictest: no TLS, any certificate, one from a trusted CA, and one that also names the host. */
const TLS_LEVELS = ['off', 'encrypt', 'verify-ca', 'verify-full'] as const;
export type TlsLevel = (typeof TLS_LEVELS)[number];

/** The name of the URL parameter that holds each file's path. */
export interface TlsFileParameters {
  ca: string | undefined;
  cert: string | undefined;
  key: string | undefined;
}

/** Prisma's own parameters, which mean the same for every database. */
export const PRISMA_TLS_PARAMETERS = ['sslaccept', 'sslcert', 'sslidentity', 'sslpassword'];

/** A misspelt `sslmode`, or another driver's name for it, must not silently weaken the connection. */
export function rejectUnknownTlsParameters(url: DatabaseUrl, knownNames: string[]): void {
  const name = [...url.parameters.keys()].find((key) => /ssl|tls/i.test(key) && !knownNames.includes(key));
  if (name === undefined) return;
  const quotedName = /^[\w ;.-]{1,40}$/.test(name) ? ` "${name}"` : '';
  rejectUrl(`has an unknown TLS parameter${quotedName}. The supported ones are: ${knownNames.join(', ')}.`);
}

/** The strictest level that `sslaccept` or `requestedLevels` specifies, or `undefined` if none does. */
export function getStrictestTlsLevel(
  url: DatabaseUrl,
  requestedLevels: Record<string, TlsLevel | undefined>,
): TlsLevel | undefined {
  const sslaccept = readEnum<TlsLevel>(url, 'sslaccept', {
    strict: 'verify-full',
    accept_invalid_certs: 'encrypt',
  });
  const entries = Object.entries({ ...requestedLevels, sslaccept });
  const off = entries.find(([, level]) => level === 'off');
  const on = entries.find(([, level]) => level && level !== 'off');
  if (off && on) rejectUrl(`turns TLS off with ${off[0]} and asks for it with ${on[0]}. Remove one.`);
  return TLS_LEVELS.findLast((level) => entries.some((entry) => entry[1] === level));
}

/** Builds the driver's `ssl` option. */
export function createTlsOptions(
  url: DatabaseUrl,
  level: TlsLevel,
  files: TlsFileParameters,
): ConnectionOptions | false {
  if (level === 'off') return false;
  const ca = readCertificate(url, files.ca);
  // A public CA signs certificates for any domain owner, so its signature alone does not identify the server.
  if (level === 'verify-ca' && !ca) rejectUrl('asks to verify the CA alone, and names no CA file.');
  return omitUndefined({
    rejectUnauthorized: level !== 'encrypt',
    checkServerIdentity: level === 'verify-ca' ? () => undefined : undefined,
    ca,
    cert: readCertificate(url, files.cert),
    key: readCertificate(url, files.key),
    pfx: readCertificate(url, 'sslidentity'),
    passphrase: url.parameters.get('sslpassword'),
  });
}

/** Returns the absolute path of the file that the parameter `name` gives, if that file exists. */
export function findCertificatePath(
  { parameters, certificateDirectories }: DatabaseUrl,
  name: string,
): string | undefined {
  const path = parameters.get(name);
  if (!path) return undefined;
  // Without the comments, Next.js copies the whole project into the build, because the path is dynamic.
  return certificateDirectories
    .map((directory) => resolve(/* turbopackIgnore: true */ directory, path))
    .find(existsSync);
}

function readCertificate(url: DatabaseUrl, name: string | undefined): Buffer | undefined {
  const path = name && url.parameters.get(name);
  if (path === undefined) return undefined;
  try {
    return readFileSync(/* turbopackIgnore: true */ findCertificatePath(url, name!) ?? path);
  } catch (error) {
    const directories = [...new Set(url.certificateDirectories)].join(' and ');
    const { code } = error as NodeJS.ErrnoException;
    return rejectUrl(
      `has a ${name} that cannot be read (${code}). A relative path is tried in ${directories}.`,
    );
  }
}

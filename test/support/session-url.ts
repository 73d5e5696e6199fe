import { provider } from './environment';

/** The URL with settings for each of its sessions, as a server's defaults would be. */
export function addSessionSettings(baseUrl: string, postgresql: string, mysql: object): string {
  const url = new URL(baseUrl);
  if (provider === 'postgresql') url.searchParams.set('options', `-c ${postgresql}`);
  else url.searchParams.set('sessionVariables', JSON.stringify(mysql));
  return url.href;
}

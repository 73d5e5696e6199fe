import { hash } from 'node:crypto';
import { cookies, headers } from 'next/headers';

/** A stub for authentication: any cookie or bearer token identifies a customer. */
export async function getCustomerId(): Promise<string | undefined> {
  const bearer = (await headers()).get('Authorization')?.match(/^Bearer (.+)$/i)?.[1];
  const token = bearer ?? (await cookies()).get('visitor')?.value;
  return token && hash('sha256', token).slice(0, 24);
}

/** The back office is open to everyone here. A real shop checks the session's role at this point. */
export async function getStaffId(): Promise<string | undefined> {
  const visitor = await getCustomerId();
  return visitor && `staff:${visitor}`;
}

import type { AddressInfo } from 'node:net';
import express from 'express';
import { checkout } from './lib/checkout';
import { prisma } from './lib/prisma';

const app = express().use(express.json());

app.post('/checkout', async (request, response) => {
  const user = await prisma.user.findUnique({ where: { token: request.get('Authorization') ?? '' } });
  if (!user) return response.sendStatus(401);
  if (!Array.isArray(request.body?.cart)) return response.sendStatus(400);
  const result = await checkout(user.id, request.body.cart);
  response.status(result.ok ? 201 : 422).json(result);
});

const server = app.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () =>
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);

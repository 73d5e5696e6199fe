export default { schema: 'prisma', datasource: { url: process.env.DATABASE_URL } };

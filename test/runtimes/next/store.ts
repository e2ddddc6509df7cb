import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';

const client = new Redis(process.env.REDIS_URL as string, { lazyConnect: true });

export const store = redisStore({ client, timeout: '10s' });

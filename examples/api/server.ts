import { serve } from '../support/serve.js';
import { createApp } from './app.js';

const origin = await serve(createApp);
console.log(`Try it, and watch X-RateLimit-Remaining fall:

  curl -i ${origin}/api/users

The other routes are listed at ${origin}/`);

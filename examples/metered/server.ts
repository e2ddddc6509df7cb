import { serve } from '../support/serve.js';
import { createApp } from './app.js';

const origin = await serve(createApp);
console.log(`Spend some tokens, then see what is left:

  curl -i -u demo-pro: --json '{"prompt":"one two three","max_tokens":500,"stream":true}' ${origin}/v1/completions
  curl -u demo-pro: ${origin}/usage

A browser shows ${origin}/usage as a page. The user name is demo-pro, with no password.`);

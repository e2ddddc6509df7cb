import { describe } from 'vitest';
import { testGateway } from '../service/gateway-suite.js';
import { traefik } from '../service/gateways.js';

describe('behind Traefik, as shipped', () => testGateway(traefik, { addsHeaders: false }));

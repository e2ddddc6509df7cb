# Traefik in front of an application, asking `headgate serve` about each request. For the file provider:
#   traefik --entryPoints.web.address=:8080 --providers.file.filename=headgate.yml
# Traefik relays a refusal with its headers, but cannot add the limit's headers to an allowed response.

http:
  routers:
    application:
      rule: PathPrefix(`/`)
      middlewares: [headgate]
      service: application

  services:
    application:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000

  middlewares:
    headgate:
      chain:
        middlewares: [headgate-prepare, headgate-ask, headgate-drop-token]

    headgate-prepare:
      headers:
        customRequestHeaders:
          Headgate-Token: '{{ env "HEADGATE_TOKEN" }}'
          # Removed, or a client could send its own through a load balancer that Traefik trusts.
          X-Forwarded-Method: ""
          X-Forwarded-Uri: ""

    headgate-ask:
      forwardAuth:
        address: http://127.0.0.1:8429/v1/forward-auth
        # Behind a load balancer, make this true, and list the balancer in the entry point's forwardedHeaders.trustedIPs.
        trustForwardHeader: false

    # The application has no need of the token.
    headgate-drop-token:
      headers:
        customRequestHeaders:
          Headgate-Token: ""

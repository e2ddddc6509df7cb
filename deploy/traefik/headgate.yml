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
        middlewares: [headgate-add-token, headgate-ask, headgate-drop-token]

    headgate-add-token:
      headers:
        customRequestHeaders:
          Headgate-Token: '{{ env "HEADGATE_TOKEN" }}'

    headgate-ask:
      forwardAuth:
        address: http://127.0.0.1:8429/v1/forward-auth
        # Traefik then writes the X-Forwarded headers itself, whatever the client sent.
        trustForwardHeader: false

    # The application has no need of the token.
    headgate-drop-token:
      headers:
        customRequestHeaders:
          Headgate-Token: ""

# Envoy in front of an application, asking `headgate serve` about each request:
#   envoy -c envoy.yaml
# Envoy asks with the client's own Host, so the service must have a token. Write it below.

static_resources:
  listeners:
    - address:
        socket_address: { address: 0.0.0.0, port_value: 8080 }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: application
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: application
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: application }
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      # While the service is down, clients get 503. Set failure_mode_allow to let them through instead.
                      failure_mode_allow: false
                      status_on_error: { code: ServiceUnavailable }
                      # Envoy sends only Authorization and these. Add every other header that your policy reads.
                      allowed_headers:
                        patterns:
                          - exact: x-api-key
                          - exact: x-service-token
                          - exact: x-http-method-override
                          - exact: x-http-method
                          - exact: x-method-override
                      http_service:
                        server_uri: { uri: "http://127.0.0.1:8429", cluster: headgate, timeout: 6s }
                        path_prefix: /v1/envoy
                        authorization_request:
                          # Each of these replaces whatever the client sent.
                          headers_to_add:
                            - { key: headgate-token, value: "" }
                            # Behind a load balancer, set xff_num_trusted_hops beside use_remote_address, and remove
                            # DIRECT_ from this name.
                            - { key: x-forwarded-for, value: "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS_WITHOUT_PORT%" }
                        authorization_response:
                          allowed_client_headers_on_success:
                            patterns:
                              - prefix: ratelimit
                              - prefix: x-ratelimit-
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: application
      load_assignment:
        cluster_name: application
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 3000 } } }

    - name: headgate
      # Envoy must close an idle connection before the service does, which is after 130 seconds.
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          common_http_protocol_options: { idle_timeout: 60s }
          explicit_http_config: { http_protocol_options: {} }
      load_assignment:
        cluster_name: headgate
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8429 } } }

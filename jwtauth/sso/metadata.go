package sso

import (
	"net/http"
	"strings"
)

// Metadata serves the RFC 8414 document from which clients learn the endpoints.
func (s *Server) Metadata() http.Handler {
	base := strings.TrimSuffix(s.auth.Issuer(), "/")
	doc := struct {
		Issuer           string   `json:"issuer"`
		Authorize        string   `json:"authorization_endpoint"`
		Token            string   `json:"token_endpoint"`
		Introspect       string   `json:"introspection_endpoint"`
		JWKS             string   `json:"jwks_uri"`
		ResponseTypes    []string `json:"response_types_supported"`
		ResponseModes    []string `json:"response_modes_supported"`
		GrantTypes       []string `json:"grant_types_supported"`
		AuthMethods      []string `json:"token_endpoint_auth_methods_supported"`
		ChallengeMethods []string `json:"code_challenge_methods_supported"`
		NamesIssuer      bool     `json:"authorization_response_iss_parameter_supported"`
	}{
		Issuer: s.auth.Issuer(), Authorize: base + authorizePath, Token: base + tokenPath, Introspect: base + introspectPath, JWKS: base + jwksPath,
		ResponseTypes: []string{"code"}, ResponseModes: []string{"query"}, GrantTypes: []string{"authorization_code", "refresh_token"},
		AuthMethods: []string{"client_secret_basic", "client_secret_post", "none"}, ChallengeMethods: []string{"S256"}, NamesIssuer: true,
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, doc) })
}

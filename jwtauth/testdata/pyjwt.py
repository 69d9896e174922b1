"""The other side of python_test.go: verify <JWKS URL> <token>, or sign <algorithm>."""
import json
import sys
import time

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

ISSUER, AUDIENCE = "https://id.example.com", "shop"


def verify(url, token):
    key = jwt.PyJWKClient(url).get_signing_key_from_jwt(token).key
    return jwt.decode(token, key, algorithms=["ES256", "EdDSA", "RS256"], issuer=ISSUER, audience=AUDIENCE)


def sign(algorithm):
    key = {
        "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
        "EdDSA": ed25519.Ed25519PrivateKey.generate,
        "RS256": lambda: rsa.generate_private_key(65537, 2048),
    }[algorithm]()
    claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": 2**63 - 1, "exp": time.time() + 600}
    pem = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    jwk = jwt.algorithms.get_default_algorithms()[algorithm].to_jwk(key.public_key())
    return {"token": jwt.encode(claims, key, algorithm), "pem": pem.decode(), "jwk": jwk}


json.dump({"verify": verify, "sign": sign}[sys.argv[1]](*sys.argv[2:]), sys.stdout)

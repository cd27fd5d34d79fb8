// Usage: node oidc-provider.mjs ADDRESS RESOURCE SECONDS
// An authorization server that rotates refresh tokens and ends a grant when a
// spent one comes back. It prints its public key, and a line for each grant.
import { generateKeyPairSync } from "node:crypto";
import { createRequire } from "node:module";

const { default: Provider, errors } = createRequire(`${process.env.NODE_MODULES}/`)("oidc-provider");
const [address, resource, seconds] = process.argv.slice(2);
const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(`http://${address}`, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  scopes: ["openid", "offline_access", "tools"],
  pkce: { required: () => true },
  issueRefreshToken: () => true,
  expiresWithSession: () => false,
  rotateRefreshToken: true,
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo(_, asked) {
        if (asked !== resource) throw new errors.InvalidTarget();
        return { scope: "tools", audience: resource, accessTokenTTL: Number(seconds), accessTokenFormat: "jwt" };
      },
    },
  },
});
provider.on("grant.success", (ctx) => console.log(`granted ${ctx.oidc.params.grant_type}`));
provider.on("grant.error", (_, error) => console.log(`refused ${error.error}: ${error.error_detail}`));

const [host, port] = address.split(":");
provider.listen(Number(port), host, () => console.log(publicKey.export({ type: "spki", format: "pem" })));

# Lets Purgeboard purge this Varnish, as an edge or as an origin's own cache. It needs varnish-modules.
# Declare who may purge, and any Varnish that stands in front of this one. Then include this file
# before your own subroutines:
#
#     acl purgeboard { "127.0.0.1"; }
#     include "purgeboard.vcl";

import std;
import var;
import xkey;

sub vcl_recv {
    if (req.method ~ "^(PURGE|PURGEKEYS|BAN)$") {
        if (client.ip !~ purgeboard) {
            return (synth(403));
        }
        var.global_set("purgeboard-purge", req.xid);
        if (req.method == "PURGEKEYS") {
            set req.http.xkey = req.http.xkey-purge;
            if (!req.http.xkey) {
                return (synth(400));
            }
        }
        if (req.http.xkey) {
            return (synth(200, "Purged " + xkey.purge(req.http.xkey)));
        }

        # A ban rather than a purge, so that it takes every query and companion. \Q makes the path literal.
        set req.http.purgeboard-path = regsuball(regsub(req.url, "\?.*", ""), "\\", "%5C");
        if (req.method == "PURGE") {
            set req.http.purgeboard-path = regsub(req.http.purgeboard-path, "/$", "")
                + "\E(/|/index\.(html|txt|pageContext\.json)|/_payload\.js(on)?|/?__data\.json|/(q|page)-data\.json"
                + "|(/index)?\.json|(\.prefetch)?\.rsc|(/_root|/_)?\.data)?(\?|$)";
        }
        set req.http.purgeboard-path = "(?i)^(/_next/data/[^/]+|/page-data(/index)?)?\Q" + req.http.purgeboard-path;
        if (std.ban("obj.http.purgeboard-url ~ " + req.http.purgeboard-path)) {
            return (synth(200, "Banned"));
        }
        return (synth(400, std.ban_error()));
    }
}

sub vcl_backend_fetch {
    set bereq.http.purgeboard-purge = "after " + var.global_get("purgeboard-purge");
}

sub vcl_backend_response {
    set beresp.http.purgeboard-url = bereq.url;
    # A purge skips what is still being fetched, so such an answer is not kept.
    if (bereq.http.purgeboard-purge != "after " + var.global_get("purgeboard-purge")) {
        set beresp.uncacheable = true;
    }
    # In front of an origin, its own tags are the keys.
    if (!beresp.http.purgeboard-stamp) {
        std.collect(beresp.http.xkey);
        std.collect(beresp.http.surrogate-key);
        std.collect(beresp.http.cache-tag);
        std.collect(beresp.http.cache-tags);
        std.collect(beresp.http.x-cache-tags);
        std.collect(beresp.http.purge-cache-tags);
        std.collect(beresp.http.edge-cache-tag);
        std.collect(beresp.http.netlify-cache-tag);
        std.collect(beresp.http.cache-groups);
        std.collect(beresp.http.vercel-cache-tag);
        std.collect(beresp.http.x-drupal-cache-tags);
        std.collect(beresp.http.x-magento-tags);
        std.collect(beresp.http.x-next-cache-tags);
        set beresp.http.xkey = beresp.http.xkey + " " + beresp.http.surrogate-key + " " + beresp.http.cache-tag
            + " " + beresp.http.cache-tags + " " + beresp.http.x-cache-tags + " " + beresp.http.purge-cache-tags
            + " " + beresp.http.edge-cache-tag + " " + beresp.http.netlify-cache-tag
            + " " + regsuball(beresp.http.cache-groups, "\x22", "") + " " + beresp.http.vercel-cache-tag
            + " " + beresp.http.x-drupal-cache-tags + " " + beresp.http.x-magento-tags + " " + beresp.http.x-next-cache-tags;
    }
    # Purgeboard has already decided how long an answer may be stale.
    if (beresp.http.purgeboard-stamp && beresp.http.cache-control !~ "stale-while-revalidate") {
        set beresp.grace = 0s;
    }
}

sub vcl_deliver {
    unset resp.http.purgeboard-url;
    # In front of an origin, Purgeboard needs the keys. At the edge only another Varnish does, and each
    # of its fetches has the header purgeboard-purge.
    if (resp.http.purgeboard-stamp && !(req.http.purgeboard-purge && client.ip ~ purgeboard)) {
        unset resp.http.xkey;
        # One that is not in the ACL must not store what it could never purge.
        if (req.http.purgeboard-purge) {
            set resp.http.cache-control = "private, no-store";
            unset resp.http.surrogate-control;
        }
    }
}

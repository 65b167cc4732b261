SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.json_each(text) RETURNS TABLE(value jsonb)
    LANGUAGE sql ROWS 5
    AS $_$SELECT jsonb_array_elements(CAST($1 AS JSONB))$_$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE public.acknowledgements (
    bust bigint NOT NULL,
    replica text NOT NULL,
    at bigint NOT NULL,
    state text NOT NULL,
    excuse text
);
CREATE TABLE public.alerts (
    id bigint NOT NULL,
    text text NOT NULL,
    raised_at bigint NOT NULL,
    next_try_at bigint NOT NULL
);
ALTER TABLE public.alerts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alerts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.boots (
    seq bigint NOT NULL,
    replica text NOT NULL,
    started_at bigint NOT NULL,
    ended_at bigint
);
CREATE TABLE public.bust_names (
    name text NOT NULL COLLATE pg_catalog."C",
    bust bigint NOT NULL
);
CREATE TABLE public.busts (
    seq bigint NOT NULL,
    id text NOT NULL,
    site text NOT NULL,
    kind text NOT NULL,
    actor text NOT NULL,
    at bigint NOT NULL,
    fence_seq bigint NOT NULL,
    fence_at bigint NOT NULL,
    upstream_left bigint NOT NULL,
    edges_left bigint NOT NULL,
    expires bigint NOT NULL,
    late_at bigint NOT NULL,
    inner_at bigint,
    confirmed_at bigint,
    verdict text
);
CREATE TABLE public.deliveries (
    bust bigint NOT NULL,
    target text NOT NULL,
    site text NOT NULL,
    layer text NOT NULL,
    lane text,
    priority bigint NOT NULL,
    stage text NOT NULL,
    round bigint DEFAULT 0 NOT NULL,
    sent bigint DEFAULT 0 NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    calls bigint DEFAULT 0 NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    refused bigint DEFAULT 0 NOT NULL,
    last_error text,
    next_try_at bigint,
    acknowledged_at bigint,
    excuse text
);
CREATE TABLE public.editions (
    site text NOT NULL,
    snapshot text NOT NULL,
    seen_at bigint NOT NULL,
    revision text NOT NULL,
    diff text NOT NULL
);
CREATE TABLE public.events (
    seq bigint NOT NULL,
    at bigint NOT NULL,
    actor text NOT NULL,
    topic text NOT NULL,
    body text NOT NULL,
    hash text NOT NULL
);
CREATE TABLE public.incidents (
    seq bigint NOT NULL,
    started_at bigint NOT NULL,
    ended_at bigint
);
CREATE TABLE public.ledger_head (
    seq bigint NOT NULL,
    hash text NOT NULL,
    id text,
    pruned bigint DEFAULT 0 NOT NULL,
    pruned_hash text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.listeners (
    site text NOT NULL,
    holder text NOT NULL,
    held_until bigint NOT NULL,
    heard_until bigint NOT NULL
);
CREATE TABLE public.notes (
    seq bigint NOT NULL,
    incident bigint NOT NULL,
    at bigint NOT NULL,
    actor text NOT NULL,
    text text NOT NULL
);
CREATE TABLE public.operators (
    name text NOT NULL,
    role text NOT NULL,
    password_hash text,
    created_at bigint NOT NULL
);
CREATE TABLE public.outages (
    id text NOT NULL,
    seq bigint NOT NULL,
    dependency text NOT NULL,
    site text,
    target text,
    replica text NOT NULL,
    started_at bigint NOT NULL,
    ended_at bigint,
    end_unknown bigint NOT NULL,
    cause text NOT NULL,
    failures bigint NOT NULL,
    delayed bigint,
    incident bigint NOT NULL
);
CREATE TABLE public.outcomes (
    actor text NOT NULL,
    idempotency_key text NOT NULL,
    fingerprint text NOT NULL,
    outcome text NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE public.passes (
    digest text NOT NULL,
    kind text NOT NULL,
    operator text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.post_urls (
    site text NOT NULL,
    post text NOT NULL,
    page text NOT NULL,
    query text NOT NULL
);
CREATE TABLE public.posts (
    site text NOT NULL,
    id text NOT NULL,
    "position" bigint NOT NULL,
    title text NOT NULL,
    search text NOT NULL,
    urls text NOT NULL,
    tags text NOT NULL,
    updated_at bigint NOT NULL
);
CREATE TABLE public.presence (
    replica text NOT NULL,
    actor text NOT NULL,
    seen_at bigint NOT NULL
);
CREATE TABLE public.removals (
    bust bigint NOT NULL,
    holder text NOT NULL,
    event bigint NOT NULL,
    pages text NOT NULL
);
CREATE TABLE public.replica_targets (
    replica text NOT NULL,
    site text NOT NULL,
    target text NOT NULL,
    layer text NOT NULL
);
CREATE TABLE public.replicas (
    id text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    version text NOT NULL,
    config text NOT NULL,
    boot bigint NOT NULL,
    heard_at bigint NOT NULL,
    applied bigint NOT NULL,
    horizon bigint,
    left_at bigint,
    pages bigint NOT NULL,
    bytes bigint NOT NULL
);
CREATE TABLE public.revisions (
    subject text NOT NULL,
    revision text NOT NULL
);
CREATE VIEW public.roster AS
 SELECT replicas.id,
    replicas.name,
    replicas.role,
    replicas.version,
    replicas.config,
    replicas.boot,
    replicas.heard_at,
    replicas.applied,
    replicas.horizon,
    replicas.left_at,
    replicas.pages,
    replicas.bytes
   FROM public.replicas
  WHERE ((replicas.left_at IS NULL) AND (replicas.role <> 'console'::text));
CREATE TABLE public.shared_names (
    site text NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    page bigint NOT NULL
);
CREATE TABLE public.shared_pages (
    id bigint NOT NULL,
    site text NOT NULL,
    key_digest text NOT NULL,
    variant text NOT NULL,
    url text NOT NULL,
    checked bigint NOT NULL,
    expires_at bigint NOT NULL,
    bytes bigint NOT NULL,
    head text NOT NULL,
    plain bytea NOT NULL,
    gzip bytea
);
ALTER TABLE public.shared_pages ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.shared_pages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.shared_state (
    swept bigint NOT NULL,
    bytes bigint NOT NULL
);
CREATE TABLE public.sitemap_files (
    walk bigint NOT NULL,
    "position" bigint NOT NULL,
    url text NOT NULL,
    parent text,
    list text,
    urls bigint NOT NULL,
    error text
);
CREATE TABLE public.sitemap_lists (
    root bigint NOT NULL,
    digest text NOT NULL,
    urls bigint NOT NULL,
    skipped text NOT NULL,
    entries bytea NOT NULL
);
CREATE TABLE public.sitemaps (
    id bigint NOT NULL,
    site text NOT NULL,
    url text NOT NULL,
    warm bigint NOT NULL,
    every_ms bigint,
    next_walk_at bigint,
    walk bigint
);
CREATE TABLE public.targets (
    site text NOT NULL,
    target text NOT NULL,
    holder text,
    busy_until bigint NOT NULL
);
CREATE TABLE public.tokens (
    name text NOT NULL,
    digest text NOT NULL,
    role text NOT NULL,
    site text,
    created_at bigint NOT NULL,
    revoked_at bigint
);
CREATE TABLE public.tombstones (
    withdrawal bigint NOT NULL,
    url text NOT NULL,
    site text NOT NULL,
    page text NOT NULL,
    query text NOT NULL,
    status bigint NOT NULL
);
CREATE TABLE public.verifications (
    bust bigint NOT NULL,
    site text NOT NULL,
    awaits bigint NOT NULL,
    round bigint NOT NULL,
    next_at bigint,
    report text
);
CREATE TABLE public.walks (
    id bigint NOT NULL,
    root bigint NOT NULL,
    state text NOT NULL,
    owner text,
    started_at bigint NOT NULL,
    heartbeat_at bigint,
    ended_at bigint,
    progress text NOT NULL
);
CREATE TABLE public.withdrawals (
    bust bigint NOT NULL,
    site text NOT NULL,
    lane text NOT NULL,
    restored_by bigint
);
INSERT INTO public._sqlx_migrations VALUES (1, 'ledger', '2027-01-04 17:34:25.897648+00', true, '\x1c1d03e529574b75b9dcb6d7339f5dbcb693229a7baa5380665b77c93d6334b49e08c3e92620744b0868d5701c0e4338', 94171700);
INSERT INTO public.acknowledgements VALUES (14, '8e174e62417cf4d9', 1799084067355, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (15, '8e174e62417cf4d9', 1799084067377, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (16, '8e174e62417cf4d9', 1799084067415, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (17, '8e174e62417cf4d9', 1799084067452, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (18, '8e174e62417cf4d9', 1799084067475, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (19, '8e174e62417cf4d9', 1799084067501, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (50, '8e174e62417cf4d9', 1799084074891, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (54, '8e174e62417cf4d9', 1799084074972, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (59, '8e174e62417cf4d9', 1799084077120, 'confirmed', NULL);
INSERT INTO public.acknowledgements VALUES (63, '8e174e62417cf4d9', 1799084079164, 'confirmed', NULL);
INSERT INTO public.alerts OVERRIDING SYSTEM VALUE VALUES (1, 'Incident 56 opened: edge of blog on web-1: answered 401 Unauthorized.', 1799084075060, 1799084075060);
INSERT INTO public.boots VALUES (1, '8e174e62417cf4d9', 1799084066013, 1799084085361);
INSERT INTO public.bust_names VALUES ('p/back/', 14);
INSERT INTO public.bust_names VALUES ('p/de/embargo/', 15);
INSERT INTO public.bust_names VALUES ('p/en/embargo/', 15);
INSERT INTO public.bust_names VALUES ('tpost:embargo', 15);
INSERT INTO public.bust_names VALUES ('p/', 16);
INSERT INTO public.bust_names VALUES ('p/a/', 17);
INSERT INTO public.bust_names VALUES ('p/b/__data.json/', 18);
INSERT INTO public.bust_names VALUES ('p/café/', 19);
INSERT INTO public.bust_names VALUES ('p/back/', 50);
INSERT INTO public.bust_names VALUES ('tsport', 54);
INSERT INTO public.bust_names VALUES ('tweather', 59);
INSERT INTO public.bust_names VALUES ('d/docs/', 63);
INSERT INTO public.bust_names VALUES ('p/news/', 66);
INSERT INTO public.bust_names VALUES ('p/late/', 68);
INSERT INTO public.bust_names VALUES ('tpost:late', 68);
INSERT INTO public.busts VALUES (68, '68-e45bf5d0', 'blog', 'withdrawal', 'env:admin-token', 1799084083248, 68, 1799084083248, 2, 1, 0, 1799084083292, NULL, NULL, NULL);
INSERT INTO public.busts VALUES (15, '15-cda93174', 'blog', 'withdrawal', 'env:admin-token', 1799084067236, 41, 1799084071639, 0, 0, 0, 1799084069236, 1799084067377, 1799084067400, 'verified');
INSERT INTO public.busts VALUES (19, '19-68779d24', 'blog', 'withdrawal', 'env:admin-token', 1799084067242, 40, 1799084071546, 0, 0, 0, 1799084069242, 1799084067501, 1799084067573, 'verified');
INSERT INTO public.busts VALUES (14, '14-20c6cbaf', 'blog', 'withdrawal', 'env:admin-token', 1799084067212, 39, 1799084071385, 0, 0, 0, 1799084069212, 1799084067355, 1799084067374, 'verified');
INSERT INTO public.busts VALUES (17, '17-f9779faa', 'blog', 'withdrawal', 'env:admin-token', 1799084067241, 42, 1799084071718, 0, 0, 0, 1799084069241, 1799084067452, 1799084067473, 'verified');
INSERT INTO public.busts VALUES (18, '18-ba95f9fa', 'blog', 'withdrawal', 'env:admin-token', 1799084067241, 43, 1799084071809, 0, 0, 0, 1799084069241, 1799084067475, 1799084067515, 'verified');
INSERT INTO public.busts VALUES (16, '16-ae334bd0', 'blog', 'withdrawal', 'env:admin-token', 1799084067240, 38, 1799084071275, 0, 0, 0, 1799084069240, 1799084067415, 1799084067450, 'verified');
INSERT INTO public.busts VALUES (50, '50-ce312d99', 'blog', 'restore', 'env:admin-token', 1799084074804, 61, 1799084078042, 0, 0, 0, 1799084076804, 1799084074891, 1799084074907, NULL);
INSERT INTO public.busts VALUES (54, '54-6bba744e', 'blog', 'bust', 'env:admin-token', 1799084074954, 62, 1799084078075, 0, 0, 1, 1799084074989, 1799084074972, 1799084077009, NULL);
INSERT INTO public.busts VALUES (63, '63-0b64ddaa', 'blog', 'bust', 'env:admin-token', 1799084079130, 64, 1799084079161, 0, 1, 1, 1799084079183, 1799084079164, NULL, NULL);
INSERT INTO public.busts VALUES (59, '59-c4bc36f8', 'blog', 'bust', 'env:admin-token', 1799084077052, 65, 1799084081127, 0, 1, 1, 1799084077149, 1799084077120, NULL, NULL);
INSERT INTO public.busts VALUES (66, '66-99d5311b', 'blog', 'bust', 'env:admin-token', 1799084081181, 66, 1799084081181, 1, 1, 1, 1799084081190, NULL, NULL, NULL);
INSERT INTO public.deliveries VALUES (63, 'upstream', 'blog', 'upstream', NULL, 1, 'repeat', 1, 0, 4, 1, 3, 0, 'answered 503 Service Unavailable', 1799084086381, 1799084079161, NULL);
INSERT INTO public.deliveries VALUES (68, 'withdraw_hook', 'blog', 'upstream', 'dac2c44c82b11b4ae3475425abcac748a34db991a9a036c4998d50efafc546a0', 0, 'due', 0, 0, 3, 0, 3, 0, 'answered 503 Service Unavailable', 1799084086247, NULL, NULL);
INSERT INTO public.deliveries VALUES (66, 'upstream', 'blog', 'upstream', NULL, 1, 'due', 0, 0, 4, 0, 4, 0, 'answered 503 Service Unavailable', 1799084087831, NULL, NULL);
INSERT INTO public.deliveries VALUES (63, 'edge', 'blog', 'edge', NULL, 1, 'due', 1, 0, 5, 0, 5, 0, 'answered 503 Service Unavailable', 1799084091544, NULL, NULL);
INSERT INTO public.deliveries VALUES (66, 'edge', 'blog', 'edge', NULL, 1, 'early', 0, 0, 3, 0, 3, 0, 'answered 503 Service Unavailable', 1799084086180, NULL, NULL);
INSERT INTO public.deliveries VALUES (14, 'withdraw_hook', 'blog', 'upstream', '8145c68d465bd9ca2bcabd3ad79964e7d6ba86ceef0ba641257796b8131e00cd', 0, 'done', 1, 0, 1, 1, 0, 0, NULL, NULL, 1799084067307, NULL);
INSERT INTO public.deliveries VALUES (17, 'withdraw_hook', 'blog', 'upstream', 'dbca5fff073712c4b0fdd67493358c19174203aa0aca2c8721cee287ced142f6', 0, 'done', 1, 0, 1, 1, 0, 0, NULL, NULL, 1799084067395, NULL);
INSERT INTO public.deliveries VALUES (68, 'edge', 'blog', 'edge', NULL, 0, 'early', 0, 0, 1, 0, 1, 0, 'answered 503 Service Unavailable', 1799084085678, NULL, NULL);
INSERT INTO public.deliveries VALUES (50, 'upstream', 'blog', 'upstream', NULL, 1, 'done', 3, 0, 2, 2, 0, 0, NULL, NULL, 1799084074888, NULL);
INSERT INTO public.deliveries VALUES (68, 'upstream', 'blog', 'upstream', NULL, 0, 'early', 0, 0, 1, 0, 1, 0, 'answered 503 Service Unavailable', 1799084085703, NULL, NULL);
INSERT INTO public.deliveries VALUES (15, 'withdraw_hook', 'blog', 'upstream', '56c121c8f6d9922aa4f94a49122631aa05b52a3b9d730335eb10554316522091', 0, 'done', 1, 0, 1, 1, 0, 0, NULL, NULL, 1799084067345, NULL);
INSERT INTO public.deliveries VALUES (16, 'withdraw_hook', 'blog', 'upstream', '9db5df4b188d4854dd0ddfa411003dc62b34b6f705e7dd5ad9f55a5caec15e76', 0, 'done', 1, 0, 1, 1, 0, 0, NULL, NULL, 1799084067366, NULL);
INSERT INTO public.deliveries VALUES (18, 'withdraw_hook', 'blog', 'upstream', '7374cf76179bceb550c7d0db80a59ea7a3fcc875814cd9fbd717657d22635e44', 0, 'done', 1, 0, 1, 1, 0, 0, NULL, NULL, 1799084067441, NULL);
INSERT INTO public.deliveries VALUES (16, 'edge', 'blog', 'edge', NULL, 0, 'done', 5, 0, 3, 3, 0, 0, NULL, NULL, 1799084067450, NULL);
INSERT INTO public.deliveries VALUES (14, 'edge', 'blog', 'edge', NULL, 0, 'done', 5, 0, 3, 3, 0, 0, NULL, NULL, 1799084067374, NULL);
INSERT INTO public.deliveries VALUES (16, 'upstream', 'blog', 'upstream', NULL, 0, 'done', 3, 0, 2, 2, 0, 0, NULL, NULL, 1799084067395, NULL);
INSERT INTO public.deliveries VALUES (19, 'withdraw_hook', 'blog', 'upstream', 'a10eee4504df81b126a0f0e4758b2293ce0dcba7967c070d654cbbdb41aa946c', 0, 'done', 1, 0, 1, 1, 0, 0, NULL, NULL, 1799084067465, NULL);
INSERT INTO public.deliveries VALUES (14, 'upstream', 'blog', 'upstream', NULL, 0, 'done', 3, 0, 2, 2, 0, 0, NULL, NULL, 1799084067344, NULL);
INSERT INTO public.deliveries VALUES (19, 'edge', 'blog', 'edge', NULL, 0, 'done', 5, 0, 3, 3, 0, 0, NULL, NULL, 1799084067573, NULL);
INSERT INTO public.deliveries VALUES (19, 'upstream', 'blog', 'upstream', NULL, 0, 'done', 3, 0, 2, 2, 0, 0, NULL, NULL, 1799084067480, NULL);
INSERT INTO public.deliveries VALUES (15, 'edge', 'blog', 'edge', NULL, 0, 'done', 5, 0, 3, 3, 0, 0, NULL, NULL, 1799084067400, NULL);
INSERT INTO public.deliveries VALUES (15, 'upstream', 'blog', 'upstream', NULL, 0, 'done', 3, 0, 2, 2, 0, 0, NULL, NULL, 1799084067367, NULL);
INSERT INTO public.deliveries VALUES (54, 'upstream', 'blog', 'upstream', NULL, 1, 'done', 2, 0, 2, 2, 0, 0, NULL, NULL, 1799084074968, NULL);
INSERT INTO public.deliveries VALUES (17, 'upstream', 'blog', 'upstream', NULL, 0, 'done', 3, 0, 2, 2, 0, 0, NULL, NULL, 1799084067442, NULL);
INSERT INTO public.deliveries VALUES (18, 'upstream', 'blog', 'upstream', NULL, 0, 'done', 3, 0, 2, 2, 0, 0, NULL, NULL, 1799084067464, NULL);
INSERT INTO public.deliveries VALUES (17, 'edge', 'blog', 'edge', NULL, 0, 'done', 5, 0, 3, 3, 0, 0, NULL, NULL, 1799084067473, NULL);
INSERT INTO public.deliveries VALUES (18, 'edge', 'blog', 'edge', NULL, 0, 'done', 5, 0, 3, 3, 0, 0, NULL, NULL, 1799084067515, NULL);
INSERT INTO public.deliveries VALUES (54, 'edge', 'blog', 'edge', NULL, 1, 'done', 2, 0, 1, 0, 1, 0, 'answered 401 Unauthorized', NULL, NULL, 'Not delivered. env:admin-token gave it up.');
INSERT INTO public.deliveries VALUES (50, 'withdraw_hook', 'blog', 'upstream', '8145c68d465bd9ca2bcabd3ad79964e7d6ba86ceef0ba641257796b8131e00cd', 1, 'done', 1, 0, 1, 1, 0, 0, NULL, NULL, 1799084074851, NULL);
INSERT INTO public.deliveries VALUES (50, 'edge', 'blog', 'edge', NULL, 1, 'repeat', 2, 0, 2, 1, 1, 1, 'answered 401 Unauthorized', NULL, 1799084074907, NULL);
INSERT INTO public.deliveries VALUES (59, 'edge', 'blog', 'edge', NULL, 1, 'due', 1, 0, 1, 0, 1, 1, 'answered 401 Unauthorized', NULL, NULL, NULL);
INSERT INTO public.deliveries VALUES (59, 'upstream', 'blog', 'upstream', NULL, 1, 'done', 2, 0, 2, 2, 0, 0, NULL, NULL, 1799084077105, NULL);
INSERT INTO public.events VALUES (1, 1799084066013, 'system:purgeboard', 'replica', '{"type":"replica_joined","replica":"8e174e62417cf4d9","name":"web-1","version":"0.1.0"}', 'cf3976e28834e13655e4439fb8a19a609bc7781dd1c4962eeb1be09d1ba1da23');
INSERT INTO public.events VALUES (2, 1799084066397, 'env:admin-token', 'access', '{"type":"operator_added","name":"editor","role":"operator"}', 'a34ffa7ae10ef01512d52b51618cb5065948e1ca924bd064a5b422ebb4ded045');
INSERT INTO public.events VALUES (3, 1799084066432, 'env:admin-token', 'access', '{"type":"token_created","name":"cms","role":"operator","site":"blog"}', '8c771e1eb0268561353f896ca572b02ae5131b048e82202d834286238e4bbc9b');
INSERT INTO public.events VALUES (4, 1799084066501, 'env:admin-token', 'access', '{"type":"token_created","name":"monitor","role":"viewer","site":null}', '9ed3812d3b48731f1bb5f334097d2a6f90c2b9cdf0b6afa3cc8763d93136eb3f');
INSERT INTO public.events VALUES (5, 1799084066584, 'env:admin-token', 'access', '{"type":"token_created","name":"revoked","role":"admin","site":null}', '532e4bd61c31b360244c6e0ad712de4b38f82c117c75eb2be14202aa96975a2e');
INSERT INTO public.events VALUES (6, 1799084066604, 'env:admin-token', 'access', '{"type":"token_revoked","name":"revoked"}', '17848d8e46c3a21348d1ff59b86355e9db81cd0c861116e557cfdac68e58240a');
INSERT INTO public.events VALUES (7, 1799084066655, 'env:admin-token', 'post', '{"type":"post_saved","site":"blog","id":"embargo","title":"embargo","urls":["/en/embargo","/de/embargo"],"tags":["post:embargo"]}', '3662f17c710996108492727b0ed5b2cf1c5ea8c6ef98c3d946c5b38547b15cac');
INSERT INTO public.events VALUES (8, 1799084066704, 'env:admin-token', 'post', '{"type":"post_saved","site":"blog","id":"late","title":"late","urls":["/late"],"tags":["post:late"]}', '2f0850227bad47827ad5315e9cdfa9ba2f13c72c652e7c1d8b1f8c9e0bb43391');
INSERT INTO public.events VALUES (9, 1799084066735, 'env:admin-token', 'post', '{"type":"post_saved","site":"blog","id":"a","title":"a","urls":["/a"],"tags":["post:a"]}', 'd9c29ad00c82da5e89fca9ae19d2673ebf1c1da900fe1c46a36c4edd18590719');
INSERT INTO public.events VALUES (10, 1799084066821, 'env:admin-token', 'post', '{"type":"post_saved","site":"blog","id":"cafe","title":"cafe","urls":["/café"],"tags":["post:cafe"]}', 'd56e6c1b867de976c759307120ac35bf77ebbe381008f15b10fb73290f1952ec');
INSERT INTO public.events VALUES (11, 1799084066965, 'env:admin-token', 'post', '{"type":"post_saved","site":"blog","id":"resume","title":"resume","urls":["/résumé"],"tags":["post:resume"]}', '8b9f988a71fed014b760528d773e4be27caafbe9a30ea13e413d8bdfd93cd901');
INSERT INTO public.events VALUES (12, 1799084067014, 'env:admin-token', 'sitemap', '{"type":"walk_started","site":"blog","url":"http://127.0.0.1:43823/sitemap.xml"}', '7aa16a501021a4d8ea598deb45135d23d30e9e7d263821725072e572540811ea');
INSERT INTO public.events VALUES (13, 1799084067098, 'system:purgeboard', 'sitemap', '{"type":"walk_ended","site":"blog","walk":12,"state":"completed"}', 'dd2f5f1a7c73743c54cade7307b3dd91e3450ba0733d661a0d89acbcef6b64ec');
INSERT INTO public.events VALUES (14, 1799084067212, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/back"]},"reason":"restored","status":404}', '20c6cbafc6497d89fef445a4c186330df9011c3b99b7a32890abaa31c0c7e53e');
INSERT INTO public.events VALUES (15, 1799084067236, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"tags":["post:embargo"],"urls":["/en/embargo","/de/embargo"]},"reason":"post","post":"embargo","status":451}', 'cda931744500d415042657fcb6c48bd9bdbafec5fc405be5ef9c67771a94d34e');
INSERT INTO public.events VALUES (16, 1799084067240, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/?p=5"]},"reason":"query","status":410}', 'ae334bd034a3efd71ad57451734e498e753d8c471db83283ca8be13ab33ff194');
INSERT INTO public.events VALUES (17, 1799084067241, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/a?srsltid=x"]},"reason":"tracking","status":404}', 'f9779faafd084312a84b6da89c40af1e8892153b6913777583cb7f56b7f852e1');
INSERT INTO public.events VALUES (18, 1799084067241, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/b/__data.json"]},"reason":"companion","status":404}', 'ba95f9fa530a6639ffd8aa846ca2b04bb1427626042fe2e74d320d28c988b82e');
INSERT INTO public.events VALUES (19, 1799084067242, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/café"]},"reason":"decomposed","status":404}', '68779d2479e1aba997373c08d499e05279421fbe9259876f8862e3d53d57bf6e');
INSERT INTO public.events VALUES (20, 1799084067307, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":14,"target":"withdraw_hook","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}', '61d4cca0663d93a69c8049fe9ec0142f0886b00b00e60b566704861f3b896404');
INSERT INTO public.events VALUES (21, 1799084067344, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":14,"target":"upstream","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}', '1ce7bf56db1f2905af5ecef3447981d55e1d3c7cf6050cf7b0b010aec20954e4');
INSERT INTO public.events VALUES (22, 1799084067345, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":15,"target":"withdraw_hook","site":"blog","selection":{"tags":["post:embargo"],"urls":["/en/embargo","/de/embargo"]},"mode":"purge"}', 'acef8300ac19f6c618469eaa06e8869ca5e2cc399f33a038702f8da35845e35c');
INSERT INTO public.events VALUES (23, 1799084067366, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":16,"target":"withdraw_hook","site":"blog","selection":{"urls":["/?p=5"]},"mode":"purge"}', '86744410094887a40b21c07336f6b9a3a5dd4b09a1b51327e22cfb0bfc1e4d4b');
INSERT INTO public.events VALUES (24, 1799084067367, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":15,"target":"upstream","site":"blog","selection":{"tags":["post:embargo"],"urls":["/en/embargo","/de/embargo"]},"mode":"purge"}', '2ddc4a5d002834b42644c4c54c56f004051a678a0bd1f0a3a2b2fbde0f1e0fbf');
INSERT INTO public.events VALUES (25, 1799084067374, 'system:purgeboard', 'delivery', '{"type":"confirmed","busts":[14]}', '8294f6f77ae7da9a7b47682774c7a1aac822285f125f7c4ea7abed87ba703b45');
INSERT INTO public.events VALUES (26, 1799084067395, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":16,"target":"upstream","site":"blog","selection":{"urls":["/?p=5"]},"mode":"purge"}', 'feb14fe02c1eb787637c393c90f084f32bd624d58d41f33613316ab71d48a7f7');
INSERT INTO public.events VALUES (27, 1799084067395, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":17,"target":"withdraw_hook","site":"blog","selection":{"urls":["/a?srsltid=x"]},"mode":"purge"}', 'ff353603bad8841fd743502d4a21f2092ed17b1b4f4fa5a81dcc3d637ea91e89');
INSERT INTO public.events VALUES (28, 1799084067400, 'system:purgeboard', 'delivery', '{"type":"confirmed","busts":[15]}', 'f051e015a991a3fcd8934bb6a109de1b49ff52a06987e99f896a25f772afcde7');
INSERT INTO public.events VALUES (29, 1799084067441, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":18,"target":"withdraw_hook","site":"blog","selection":{"urls":["/b/__data.json"]},"mode":"purge"}', 'cc62f2ded1d469f01f4915064a6ed56236d29e356d5116a2fbaf73be92349a21');
INSERT INTO public.events VALUES (30, 1799084067442, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":17,"target":"upstream","site":"blog","selection":{"urls":["/a?srsltid=x"]},"mode":"purge"}', '0758851458bf35ccf5d7bde095e3637e9ccd16644e16c6171360d4166ce306ef');
INSERT INTO public.events VALUES (31, 1799084067450, 'system:purgeboard', 'delivery', '{"type":"confirmed","busts":[16]}', 'f6679489eed81b9605468ad1f3454e96afc8f5783fdb2ff50446a6dd82f88c22');
INSERT INTO public.events VALUES (32, 1799084067464, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":18,"target":"upstream","site":"blog","selection":{"urls":["/b/__data.json"]},"mode":"purge"}', 'a18f69798eefe5c17982fac35254f756a35eda8f23528e518c527eeb959b0978');
INSERT INTO public.events VALUES (33, 1799084067465, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":19,"target":"withdraw_hook","site":"blog","selection":{"urls":["/café"]},"mode":"purge"}', '60d02e4748eba73f73407bd3caabc8cfce9dfd81fcdccc457e21e3c086991660');
INSERT INTO public.events VALUES (34, 1799084067473, 'system:purgeboard', 'delivery', '{"type":"confirmed","busts":[17]}', '529c3b4a6ad262bdfd583733fcbbbc5d247cfaf27f2a724a7c26355b47740c95');
INSERT INTO public.events VALUES (35, 1799084067480, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":19,"target":"upstream","site":"blog","selection":{"urls":["/café"]},"mode":"purge"}', '272c5522dad9d123557b11b822a7864999dd77b481857dee7133d2f7055d1f81');
INSERT INTO public.events VALUES (36, 1799084067515, 'system:purgeboard', 'delivery', '{"type":"confirmed","busts":[18]}', 'f4b8f812687538b88c7f26c51f9d43ddf45aa8dd165e01b00e7b6c85f29c5017');
INSERT INTO public.events VALUES (37, 1799084067573, 'system:purgeboard', 'delivery', '{"type":"confirmed","busts":[19]}', '612c662d2ddac4e6983f93f354773a1c1e4e344f06fc668c2096078ca3cebd27');
INSERT INTO public.events VALUES (38, 1799084071275, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":16,"target":"upstream","site":"blog","selection":{"urls":["/?p=5"]},"mode":"purge"}', '25546febc4ab554845f767a1e2031280ae841d096b90c474adc9de69a65edbfa');
INSERT INTO public.events VALUES (39, 1799084071385, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":14,"target":"upstream","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}', '3f89c27483b9f83ec00d447e03a2dbc9ea4bb7e09eea48302cdcf1a96a71551d');
INSERT INTO public.events VALUES (40, 1799084071546, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":19,"target":"upstream","site":"blog","selection":{"urls":["/café"]},"mode":"purge"}', '16829c83becfe4219d818bb36bc055bbb49584d6844ae61dcacdc3769974f531');
INSERT INTO public.events VALUES (41, 1799084071639, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":15,"target":"upstream","site":"blog","selection":{"tags":["post:embargo"],"urls":["/en/embargo","/de/embargo"]},"mode":"purge"}', 'c96b9315b93348b4ea0b890cc0f94561023e5156aa79eddb15255106185a7413');
INSERT INTO public.events VALUES (42, 1799084071718, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":17,"target":"upstream","site":"blog","selection":{"urls":["/a?srsltid=x"]},"mode":"purge"}', '2d8bb6b901bbb12fa89ee8f53831bd88d054b777283131e0c75428792c6a9c91');
INSERT INTO public.events VALUES (43, 1799084071809, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":18,"target":"upstream","site":"blog","selection":{"urls":["/b/__data.json"]},"mode":"purge"}', '679b6445a0cd17ada387630ad1f7ba5dc5b845cd91f0fed662e403ac98588935');
INSERT INTO public.events VALUES (44, 1799084074476, 'system:purgeboard', 'delivery', '{"type":"probed","bust":16,"verdict":"verified","layer":null}', 'ddd6ad88a61e1785f5726e9ac144973fff0b0cfb7f76ada16807e4a7895913e1');
INSERT INTO public.events VALUES (45, 1799084074523, 'system:purgeboard', 'delivery', '{"type":"probed","bust":15,"verdict":"verified","layer":null}', '7f5e6e4cd089db6df3046be6cabd749ff5c865d8b3adfedeccb341769e3bcad5');
INSERT INTO public.events VALUES (46, 1799084074537, 'system:purgeboard', 'delivery', '{"type":"probed","bust":19,"verdict":"verified","layer":null}', '93102ab344d803f9e3f4320a605218d71c114f0c61c4bc6c3170805a2eb17c2f');
INSERT INTO public.events VALUES (47, 1799084074551, 'system:purgeboard', 'delivery', '{"type":"probed","bust":14,"verdict":"verified","layer":null}', '8d8ec4e6353b4157d9cc1e1214c2936dae177c0027f0107e5fc0d551c5f85090');
INSERT INTO public.events VALUES (48, 1799084074627, 'system:purgeboard', 'delivery', '{"type":"probed","bust":17,"verdict":"verified","layer":null}', 'c689c6e4a6f5aae7f6ec564ac7de53af42612cb469021cedc48af4a64e90f812');
INSERT INTO public.events VALUES (49, 1799084074700, 'system:purgeboard', 'delivery', '{"type":"probed","bust":18,"verdict":"verified","layer":null}', '93581fcc5664761433f3c05cf1c96a9e7a4f5339b25cd37a8218febfa043145f');
INSERT INTO public.events VALUES (50, 1799084074804, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"restore","mode":"purge","selection":{"urls":["/back"]},"reason":"restore","withdrawal":14}', 'ce312d99b7446f4e869d25639c5f83b657855697acc66b2942112f4cea85a58e');
INSERT INTO public.events VALUES (51, 1799084074851, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":50,"target":"withdraw_hook","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}', '1ebb7423c10a936cfe4dcd7e0876151ae3e539c908da79a530aa256f7b543c56');
INSERT INTO public.events VALUES (52, 1799084074888, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":50,"target":"upstream","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}', '0985cf1bcc9fc506c2ab47ca2acb0843bec94f1baf9079e10d4afcfe1d0b3dfa');
INSERT INTO public.events VALUES (53, 1799084074907, 'system:purgeboard', 'delivery', '{"type":"confirmed","busts":[50]}', '659359a2d4cdf123b69848e9b72979ca07bb79c45d4908fd32c530a088c74262');
INSERT INTO public.events VALUES (54, 1799084074954, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"bust","mode":"purge","selection":{"tags":["sport"]},"reason":"given up"}', '6bba744eb15e27f68b2fb4c7088d9f702a5cac5fc623f92993116b4cb40d9279');
INSERT INTO public.events VALUES (55, 1799084074968, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":54,"target":"upstream","site":"blog","selection":{"tags":["sport"]},"mode":"purge"}', 'c682cc5c079b68980b9481334bb9f43e474044f017650cc7ed4eb5dddd9b0fa0');
INSERT INTO public.events VALUES (56, 1799084075060, 'system:purgeboard', 'outage', '{"type":"outage_began","outage":"a40ae7c8298b115d","dependency":"target","replica":"8e174e62417cf4d9","at":"2027-01-04T17:34:34.989Z","cause":"answered 401 Unauthorized"}', '4872aa032dcd073c93f7f874d8cbd5d63f52c4c9332cf3567f9ab7a4a40912e6');
INSERT INTO public.events VALUES (57, 1799084077009, 'system:purgeboard', 'delivery', '{"type":"confirmed","busts":[54]}', '32117da685b8fd74f245f316a5a18512a8a1d6aaf9f702eee1794fc00d6b4c47');
INSERT INTO public.events VALUES (58, 1799084077009, 'env:admin-token', 'delivery', '{"type":"delivery_waived","bust":54,"target":"edge"}', '4f0ca03069fcb955a7e8b51d6187b08041fe3fe3da9d46a024d77aca10d0448f');
INSERT INTO public.events VALUES (59, 1799084077052, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"bust","mode":"purge","selection":{"tags":["weather"]},"reason":"edge refuses"}', 'c4bc36f80cb221001d91f2a549163e40d8078eab554a2035cbe57b1746b0448f');
INSERT INTO public.events VALUES (60, 1799084077105, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":59,"target":"upstream","site":"blog","selection":{"tags":["weather"]},"mode":"purge"}', 'a796d561e6ae6abd57c2db886d1de967b494190d8b03e0a057a7693ad9a888d0');
INSERT INTO public.events VALUES (61, 1799084078042, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":50,"target":"upstream","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}', '892667328b7ee947d39c2bbe84814de2d5b988d21568efd8d856d7fed633ab1e');
INSERT INTO public.events VALUES (62, 1799084078075, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":54,"target":"upstream","site":"blog","selection":{"tags":["sport"]},"mode":"purge"}', 'b9b04d560fddb4f2208a2164154544c8aea7a330d143c477e9476913499e4a3a');
INSERT INTO public.events VALUES (63, 1799084079130, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"bust","mode":"purge","selection":{"prefixes":["/docs/"]},"reason":"edge is down"}', '0b64ddaacd46cf0a3f2ba2cc6b5af55e44e1a80da8655d2e7dbdc00149c6abd0');
INSERT INTO public.events VALUES (64, 1799084079161, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":63,"target":"upstream","site":"blog","selection":{"prefixes":["/docs/"]},"mode":"purge"}', 'a973de12b5933d18bef1133213c49520feda74c85b662c8bb3cf1e50ccf91646');
INSERT INTO public.events VALUES (65, 1799084081127, 'system:purgeboard', 'bust', '{"type":"upstream_cleared","bust":59,"target":"upstream","site":"blog","selection":{"tags":["weather"]},"mode":"purge"}', '5432a94f9b32aaf47062a572e9a0b2922ef62b497a4d91d12ae41c5b58e0dec0');
INSERT INTO public.events VALUES (66, 1799084081181, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"bust","mode":"purge","selection":{"urls":["/news"]},"reason":"upstream is down"}', '99d5311bca8d8bedae4711b69fe75fa60c2d947c628202025b14de3dc2847793');
INSERT INTO public.events VALUES (67, 1799084081401, 'system:purgeboard', 'outage', '{"type":"outage_began","outage":"6cd3384d669a00ec","dependency":"target","replica":"8e174e62417cf4d9","at":"2027-01-04T17:34:41.188Z","cause":"answered 503 Service Unavailable"}', '9a4b0973e66eaec8bc0488dd29c3c2a03ce1aea47a9cf7409923eeafb8c3a878');
INSERT INTO public.events VALUES (68, 1799084083248, 'env:admin-token', 'bust', '{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"tags":["post:late"],"urls":["/late"]},"reason":"hook is down","post":"late","status":404}', 'e45bf5d0c94a712be9f2844d59192d9aa470b185db4eb6ec3b8533df32c3df19');
INSERT INTO public.events VALUES (69, 1799084083448, 'system:purgeboard', 'outage', '{"type":"outage_began","outage":"9c4cf5b09c1e349d","dependency":"target","replica":"8e174e62417cf4d9","at":"2027-01-04T17:34:43.290Z","cause":"answered 503 Service Unavailable"}', '8ed95d87481eb1b6af0b152f7ff9c70ffb13df985cbe73587d99a145db542ad5');
INSERT INTO public.events VALUES (70, 1799084085361, 'system:purgeboard', 'outage', '{"type":"outage_ended","outage":"a40ae7c8298b115d","at":"2027-01-04T17:34:45.361Z","failures":11,"end_unknown":true}', '62053c4316cc65a7037127186cda211979787dff82be4ba09d8509d6a66ebe9f');
INSERT INTO public.events VALUES (71, 1799084085361, 'system:purgeboard', 'outage', '{"type":"outage_ended","outage":"6cd3384d669a00ec","at":"2027-01-04T17:34:45.361Z","failures":4,"end_unknown":true}', 'b135f4ee86eeb69ed0de3b12e407b599eee29b57b3d82399ce020750ec023178');
INSERT INTO public.events VALUES (72, 1799084085361, 'system:purgeboard', 'outage', '{"type":"outage_ended","outage":"9c4cf5b09c1e349d","at":"2027-01-04T17:34:45.361Z","failures":1,"end_unknown":true}', '57bf2e06ab74ac79924facf0fe7c6e14659b600dbf23176f6637dc15218c631f');
INSERT INTO public.events VALUES (73, 1799084085361, 'system:purgeboard', 'replica', '{"type":"replica_left","replica":"8e174e62417cf4d9","attested":false}', '998f80c099f063b9d055b2eb381e9eeb54dad98536099858a0cc56f8e81ec9e7');
INSERT INTO public.incidents VALUES (56, 1799084074989, NULL);
INSERT INTO public.ledger_head VALUES (73, '998f80c099f063b9d055b2eb381e9eeb54dad98536099858a0cc56f8e81ec9e7', '46c14ad55acd43ec', 0, '');
INSERT INTO public.operators VALUES ('editor', 'operator', '$argon2id$v=19$m=19456,t=2,p=1$KsQeVduT6wEPtTdkyWtryA$PZ6Wxdvea6EyMuhqJCwzGKdBjv4kCvWHCZZ0NJQDOgA', 1799084066397);
INSERT INTO public.outages VALUES ('a40ae7c8298b115d', 56, 'target', 'blog', 'edge', '8e174e62417cf4d9', 1799084074989, 1799084085361, 1, 'answered 401 Unauthorized', 11, 5, 56);
INSERT INTO public.outages VALUES ('6cd3384d669a00ec', 67, 'target', 'blog', 'upstream', '8e174e62417cf4d9', 1799084081188, 1799084085361, 1, 'answered 503 Service Unavailable', 4, 2, 56);
INSERT INTO public.outages VALUES ('9c4cf5b09c1e349d', 69, 'target', 'blog', 'withdraw_hook', '8e174e62417cf4d9', 1799084083290, 1799084085361, 1, 'answered 503 Service Unavailable', 1, 1, 56);
INSERT INTO public.post_urls VALUES ('blog', 'embargo', '/en/embargo/', '');
INSERT INTO public.post_urls VALUES ('blog', 'embargo', '/de/embargo/', '');
INSERT INTO public.post_urls VALUES ('blog', 'late', '/late/', '');
INSERT INTO public.post_urls VALUES ('blog', 'a', '/a/', '');
INSERT INTO public.post_urls VALUES ('blog', 'cafe', '/café/', '');
INSERT INTO public.post_urls VALUES ('blog', 'resume', '/résumé/', '');
INSERT INTO public.posts VALUES ('blog', 'embargo', 7, 'embargo', 'embargo embargo', '["/en/embargo","/de/embargo"]', '["post:embargo"]', 1799084066655);
INSERT INTO public.posts VALUES ('blog', 'late', 8, 'late', 'late late', '["/late"]', '["post:late"]', 1799084066704);
INSERT INTO public.posts VALUES ('blog', 'a', 9, 'a', 'a a', '["/a"]', '["post:a"]', 1799084066735);
INSERT INTO public.posts VALUES ('blog', 'cafe', 10, 'cafe', 'cafe cafe', '["/café"]', '["post:cafe"]', 1799084066821);
INSERT INTO public.posts VALUES ('blog', 'resume', 11, 'resume', 'resume resume', '["/résumé"]', '["post:resume"]', 1799084066965);
INSERT INTO public.removals VALUES (14, '8e174e62417cf4d9', 14, '{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO public.removals VALUES (15, '8e174e62417cf4d9', 15, '{"count":1,"sample":["/en/embargo"],"unmatched_urls":["/de/embargo"]}');
INSERT INTO public.removals VALUES (16, '8e174e62417cf4d9', 16, '{"count":0,"sample":[],"unmatched_urls":["/?p=5"]}');
INSERT INTO public.removals VALUES (17, '8e174e62417cf4d9', 17, '{"count":0,"sample":[],"unmatched_urls":["/a?srsltid=x"]}');
INSERT INTO public.removals VALUES (18, '8e174e62417cf4d9', 18, '{"count":0,"sample":[],"unmatched_urls":["/b/__data.json"]}');
INSERT INTO public.removals VALUES (19, '8e174e62417cf4d9', 19, '{"count":0,"sample":[],"unmatched_urls":["/café"]}');
INSERT INTO public.removals VALUES (14, '8e174e62417cf4d9', 20, '{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO public.removals VALUES (14, '8e174e62417cf4d9', 21, '{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO public.removals VALUES (15, '8e174e62417cf4d9', 22, '{"count":0,"sample":[],"unmatched_urls":["/de/embargo","/en/embargo"]}');
INSERT INTO public.removals VALUES (16, '8e174e62417cf4d9', 23, '{"count":0,"sample":[],"unmatched_urls":["/?p=5"]}');
INSERT INTO public.removals VALUES (15, '8e174e62417cf4d9', 24, '{"count":0,"sample":[],"unmatched_urls":["/de/embargo","/en/embargo"]}');
INSERT INTO public.removals VALUES (16, '8e174e62417cf4d9', 26, '{"count":0,"sample":[],"unmatched_urls":["/?p=5"]}');
INSERT INTO public.removals VALUES (17, '8e174e62417cf4d9', 27, '{"count":0,"sample":[],"unmatched_urls":["/a?srsltid=x"]}');
INSERT INTO public.removals VALUES (18, '8e174e62417cf4d9', 29, '{"count":0,"sample":[],"unmatched_urls":["/b/__data.json"]}');
INSERT INTO public.removals VALUES (17, '8e174e62417cf4d9', 30, '{"count":0,"sample":[],"unmatched_urls":["/a?srsltid=x"]}');
INSERT INTO public.removals VALUES (18, '8e174e62417cf4d9', 32, '{"count":0,"sample":[],"unmatched_urls":["/b/__data.json"]}');
INSERT INTO public.removals VALUES (19, '8e174e62417cf4d9', 33, '{"count":0,"sample":[],"unmatched_urls":["/café"]}');
INSERT INTO public.removals VALUES (19, '8e174e62417cf4d9', 35, '{"count":0,"sample":[],"unmatched_urls":["/café"]}');
INSERT INTO public.removals VALUES (16, '8e174e62417cf4d9', 38, '{"count":0,"sample":[],"unmatched_urls":["/?p=5"]}');
INSERT INTO public.removals VALUES (14, '8e174e62417cf4d9', 39, '{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO public.removals VALUES (19, '8e174e62417cf4d9', 40, '{"count":0,"sample":[],"unmatched_urls":["/café"]}');
INSERT INTO public.removals VALUES (15, '8e174e62417cf4d9', 41, '{"count":0,"sample":[],"unmatched_urls":["/de/embargo","/en/embargo"]}');
INSERT INTO public.removals VALUES (17, '8e174e62417cf4d9', 42, '{"count":0,"sample":[],"unmatched_urls":["/a?srsltid=x"]}');
INSERT INTO public.removals VALUES (18, '8e174e62417cf4d9', 43, '{"count":0,"sample":[],"unmatched_urls":["/b/__data.json"]}');
INSERT INTO public.removals VALUES (50, '8e174e62417cf4d9', 50, '{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO public.removals VALUES (50, '8e174e62417cf4d9', 51, '{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO public.removals VALUES (50, '8e174e62417cf4d9', 52, '{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO public.removals VALUES (54, '8e174e62417cf4d9', 54, '{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO public.removals VALUES (54, '8e174e62417cf4d9', 55, '{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO public.removals VALUES (59, '8e174e62417cf4d9', 59, '{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO public.removals VALUES (59, '8e174e62417cf4d9', 60, '{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO public.removals VALUES (50, '8e174e62417cf4d9', 61, '{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO public.removals VALUES (54, '8e174e62417cf4d9', 62, '{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO public.removals VALUES (63, '8e174e62417cf4d9', 63, '{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO public.removals VALUES (63, '8e174e62417cf4d9', 64, '{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO public.removals VALUES (59, '8e174e62417cf4d9', 65, '{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO public.removals VALUES (66, '8e174e62417cf4d9', 66, '{"count":0,"sample":[],"unmatched_urls":["/news"]}');
INSERT INTO public.removals VALUES (68, '8e174e62417cf4d9', 68, '{"count":0,"sample":[],"unmatched_urls":["/late"]}');
INSERT INTO public.replica_targets VALUES ('8e174e62417cf4d9', 'blog', 'withdraw_hook', 'upstream');
INSERT INTO public.replica_targets VALUES ('8e174e62417cf4d9', 'blog', 'upstream', 'upstream');
INSERT INTO public.replica_targets VALUES ('8e174e62417cf4d9', 'blog', 'edge', 'edge');
INSERT INTO public.replicas VALUES ('8e174e62417cf4d9', 'web-1', 'both', '0.1.0', '85d28196', 1, 1799084085361, 68, NULL, 1799084085361, 4, 5578);
INSERT INTO public.revisions VALUES ('posts:blog', '68-e45bf5d0');
INSERT INTO public.revisions VALUES ('status:2027-01-04', '72-57bf2e06');
INSERT INTO public.revisions VALUES ('status', '72-57bf2e06');
INSERT INTO public.shared_names VALUES ('blog', 'tpage:kept', 1);
INSERT INTO public.shared_names VALUES ('blog', 'p/kept/', 1);
INSERT INTO public.shared_names VALUES ('blog', 'tpage:edited', 2);
INSERT INTO public.shared_names VALUES ('blog', 'p/edited/', 2);
INSERT INTO public.shared_names VALUES ('blog', 'tpage:c/__data.json', 3);
INSERT INTO public.shared_names VALUES ('blog', 'p/c/__data.json/', 3);
INSERT INTO public.shared_names VALUES ('blog', 'tpage:news', 4);
INSERT INTO public.shared_names VALUES ('blog', 'p/news/', 4);
INSERT INTO public.shared_pages OVERRIDING SYSTEM VALUE VALUES (1, 'blog', 'ba0ec9990d80e667cecd7c028f370e7f0a0baded196a8a995d28642de129d915', '37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570', '/kept', 13, 3946567714164, 468, '{"origin":"http://127.0.0.1:43823","route":{"path":"*","ttl_ms":null,"tags":[],"on_invalidate":"stale","max_stale_ms":86400000,"not_found_ttl_ms":60000,"query":null},"status":200,"headers":[["cache-control","s-maxage=2147483647"],["date","Mon, 04 Jan 2027 17:34:27 GMT"],["content-type","text/html"]],"variant":[],"tags":["page:kept"],"came_as_gzip":false,"age":{"secs":0,"nanos":17967},"written":{"secs_since_epoch":1799084067,"nanos_since_epoch":151758420}}', '\x6f6c64202f6b657074', NULL);
INSERT INTO public.shared_pages OVERRIDING SYSTEM VALUE VALUES (2, 'blog', '28011b30af6d00585cdc7aa60a032f8f4ac9cb2aa5200fd7e287a43f70305ca7', '37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570', '/edited', 13, 3946567714181, 472, '{"origin":"http://127.0.0.1:43823","route":{"path":"*","ttl_ms":null,"tags":[],"on_invalidate":"stale","max_stale_ms":86400000,"not_found_ttl_ms":60000,"query":null},"status":200,"headers":[["cache-control","s-maxage=2147483647"],["date","Mon, 04 Jan 2027 17:34:27 GMT"],["content-type","text/html"]],"variant":[],"tags":["page:edited"],"came_as_gzip":false,"age":{"secs":0,"nanos":11777},"written":{"secs_since_epoch":1799084067,"nanos_since_epoch":177315155}}', '\x6f6c64202f656469746564', NULL);
INSERT INTO public.shared_pages OVERRIDING SYSTEM VALUE VALUES (3, 'blog', 'b5abd1347a4b6ccd86120bbf2a1e2758b90b879d7a955d30a3c64633c2866a42', '37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570', '/c/__data.json', 13, 3946567714182, 485, '{"origin":"http://127.0.0.1:43823","route":{"path":"*","ttl_ms":null,"tags":[],"on_invalidate":"stale","max_stale_ms":86400000,"not_found_ttl_ms":60000,"query":null},"status":200,"headers":[["cache-control","s-maxage=2147483647"],["date","Mon, 04 Jan 2027 17:34:27 GMT"],["content-type","text/html"]],"variant":[],"tags":["page:c/__data.json"],"came_as_gzip":false,"age":{"secs":0,"nanos":9114},"written":{"secs_since_epoch":1799084067,"nanos_since_epoch":180814389}}', '\x6f6c64202f632f5f5f646174612e6a736f6e', NULL);
INSERT INTO public.shared_pages OVERRIDING SYSTEM VALUE VALUES (4, 'blog', '00bb41ac5dcab7277ae588a8a39f33b905107ac4f481c1cb5994a3d1479968a9', '37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570', '/news', 67, 3946567730236, 468, '{"origin":"http://127.0.0.1:43823","route":{"path":"*","ttl_ms":null,"tags":[],"on_invalidate":"stale","max_stale_ms":86400000,"not_found_ttl_ms":60000,"query":null},"status":200,"headers":[["cache-control","s-maxage=2147483647"],["date","Mon, 04 Jan 2027 17:34:43 GMT"],["content-type","text/html"]],"variant":[],"tags":["page:news"],"came_as_gzip":false,"age":{"secs":0,"nanos":14211},"written":{"secs_since_epoch":1799084083,"nanos_since_epoch":233461709}}', '\x6f6c64202f6e657773', NULL);
INSERT INTO public.shared_state VALUES (69, 1893);
INSERT INTO public.sitemap_files VALUES (12, 0, 'http://127.0.0.1:43823/sitemap.xml', NULL, 'af045a296cccd7c4d73c1196bc0122e0', 2, NULL);
INSERT INTO public.sitemap_lists VALUES (12, 'af045a296cccd7c4d73c1196bc0122e0', 2, '{"count":0,"sample":[]}', '\x32000000f609736974652e746573742f6b6570740935653062653130300a1800f0016564697465640935653062653130300a');
INSERT INTO public.sitemaps VALUES (12, 'blog', 'http://127.0.0.1:43823/sitemap.xml', 0, NULL, NULL, 12);
INSERT INTO public.targets VALUES ('blog', 'withdraw_hook', NULL, 1799084084767);
INSERT INTO public.targets VALUES ('blog', 'edge', NULL, 1799084085677);
INSERT INTO public.targets VALUES ('blog', 'upstream', NULL, 1799084085762);
INSERT INTO public.tokens VALUES ('cms', '1d69490bf1e7fb2a65488d624581d86d8607aad7cb4f7167f24b5da139d50dc0', 'operator', 'blog', 1799084066432, NULL);
INSERT INTO public.tokens VALUES ('monitor', '35640865ceadc0a3ccbe949a464aeba43a7c9ac64282aebc3befd3da94e450da', 'viewer', NULL, 1799084066501, NULL);
INSERT INTO public.tokens VALUES ('revoked', 'd378b13d464123f436bd2969e978c8db3d69f62e6c56a8627677f71e5a80dce5', 'admin', NULL, 1799084066584, 1799084066604);
INSERT INTO public.tombstones VALUES (15, '/en/embargo', 'blog', '/en/embargo/', '', 451);
INSERT INTO public.tombstones VALUES (15, '/de/embargo', 'blog', '/de/embargo/', '', 451);
INSERT INTO public.tombstones VALUES (16, '/?p=5', 'blog', '/', 'p=5', 410);
INSERT INTO public.tombstones VALUES (17, '/a?srsltid=x', 'blog', '/a/', 'srsltid=x', 404);
INSERT INTO public.tombstones VALUES (18, '/b/__data.json', 'blog', '/b/__data.json/', '', 404);
INSERT INTO public.tombstones VALUES (19, '/café', 'blog', '/café/', '', 404);
INSERT INTO public.tombstones VALUES (68, '/late', 'blog', '/late/', '', 404);
INSERT INTO public.verifications VALUES (16, 'blog', 16, 2, NULL, '{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/?p=5","at":"2027-01-04T17:34:34.449139253Z","status":410,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/?p=5","at":"2027-01-04T17:34:34.464208500Z","status":410,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO public.verifications VALUES (15, 'blog', 15, 2, NULL, '{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/en/embargo","at":"2027-01-04T17:34:34.456315448Z","status":451,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"web-1","layer":"replica","url":"/de/embargo","at":"2027-01-04T17:34:34.456325724Z","status":451,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/en/embargo","at":"2027-01-04T17:34:34.464361630Z","status":451,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/de/embargo","at":"2027-01-04T17:34:34.464366207Z","status":451,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO public.verifications VALUES (19, 'blog', 19, 2, NULL, '{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/café","at":"2027-01-04T17:34:34.464081048Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/café","at":"2027-01-04T17:34:34.464407509Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO public.verifications VALUES (17, 'blog', 17, 2, NULL, '{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/a?srsltid=x","at":"2027-01-04T17:34:34.607560607Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/a?srsltid=x","at":"2027-01-04T17:34:34.611927665Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO public.verifications VALUES (18, 'blog', 18, 2, NULL, '{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/b/__data.json","at":"2027-01-04T17:34:34.689794921Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/b/__data.json","at":"2027-01-04T17:34:34.692142627Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO public.verifications VALUES (14, 'blog', 14, 2, NULL, '{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/back","at":"2027-01-04T17:34:34.463903181Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/back","at":"2027-01-04T17:34:34.464414239Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO public.verifications VALUES (59, 'blog', 59, 1, 1799084077052, NULL);
INSERT INTO public.verifications VALUES (54, 'blog', 54, 2, NULL, '{"round":1,"is_final":true,"still_served_by":null,"probes":[],"not_checked":["Copies in browsers","The edges: the site has no public_url","The target edge, which was given up"]}');
INSERT INTO public.verifications VALUES (63, 'blog', 63, 1, 1799084079130, NULL);
INSERT INTO public.verifications VALUES (66, 'blog', 66, 1, 1799084081181, NULL);
INSERT INTO public.verifications VALUES (68, 'blog', 68, 1, 1799084083248, NULL);
INSERT INTO public.walks VALUES (12, 12, 'completed', '4a7e40fc168aa7a3', 1799084067014, 1799084067098, 1799084067098, '{"sitemaps_discovered":1,"sitemaps_processed":1,"urls":2,"created":2,"updated":0,"unchanged":0,"removed":0,"held":0,"failed_count":0,"failed":[],"skipped_count":0,"skipped":[],"error":null}');
INSERT INTO public.withdrawals VALUES (15, 'blog', '56c121c8f6d9922aa4f94a49122631aa05b52a3b9d730335eb10554316522091', NULL);
INSERT INTO public.withdrawals VALUES (16, 'blog', '9db5df4b188d4854dd0ddfa411003dc62b34b6f705e7dd5ad9f55a5caec15e76', NULL);
INSERT INTO public.withdrawals VALUES (17, 'blog', 'dbca5fff073712c4b0fdd67493358c19174203aa0aca2c8721cee287ced142f6', NULL);
INSERT INTO public.withdrawals VALUES (18, 'blog', '7374cf76179bceb550c7d0db80a59ea7a3fcc875814cd9fbd717657d22635e44', NULL);
INSERT INTO public.withdrawals VALUES (19, 'blog', '65c99a7aaa8405d48c928426d55a04731c2adb4cea143a19e4da194fee8026fa', NULL);
INSERT INTO public.withdrawals VALUES (14, 'blog', '8145c68d465bd9ca2bcabd3ad79964e7d6ba86ceef0ba641257796b8131e00cd', 50);
INSERT INTO public.withdrawals VALUES (68, 'blog', 'dac2c44c82b11b4ae3475425abcac748a34db991a9a036c4998d50efafc546a0', NULL);
SELECT pg_catalog.setval('public.alerts_id_seq', 1, true);
SELECT pg_catalog.setval('public.shared_pages_id_seq', 4, true);
ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.acknowledgements
    ADD CONSTRAINT acknowledgements_pkey PRIMARY KEY (bust, replica);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.boots
    ADD CONSTRAINT boots_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.bust_names
    ADD CONSTRAINT bust_names_pkey PRIMARY KEY (name, bust);
ALTER TABLE ONLY public.busts
    ADD CONSTRAINT busts_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (bust, target);
ALTER TABLE ONLY public.editions
    ADD CONSTRAINT editions_pkey PRIMARY KEY (site, snapshot, seen_at);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.listeners
    ADD CONSTRAINT listeners_pkey PRIMARY KEY (site);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.operators
    ADD CONSTRAINT operators_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.outages
    ADD CONSTRAINT outages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outcomes
    ADD CONSTRAINT outcomes_pkey PRIMARY KEY (actor, idempotency_key);
ALTER TABLE ONLY public.passes
    ADD CONSTRAINT passes_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (site, id);
ALTER TABLE ONLY public.presence
    ADD CONSTRAINT presence_pkey PRIMARY KEY (replica, actor);
ALTER TABLE ONLY public.removals
    ADD CONSTRAINT removals_pkey PRIMARY KEY (bust, holder, event);
ALTER TABLE ONLY public.replica_targets
    ADD CONSTRAINT replica_targets_pkey PRIMARY KEY (replica, site, target);
ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY public.shared_names
    ADD CONSTRAINT shared_names_pkey PRIMARY KEY (site, name, page);
ALTER TABLE ONLY public.shared_pages
    ADD CONSTRAINT shared_pages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sitemap_files
    ADD CONSTRAINT sitemap_files_pkey PRIMARY KEY (walk, "position");
ALTER TABLE ONLY public.sitemap_lists
    ADD CONSTRAINT sitemap_lists_pkey PRIMARY KEY (root, digest);
ALTER TABLE ONLY public.sitemaps
    ADD CONSTRAINT sitemaps_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sitemaps
    ADD CONSTRAINT sitemaps_site_url_key UNIQUE (site, url);
ALTER TABLE ONLY public.targets
    ADD CONSTRAINT targets_pkey PRIMARY KEY (site, target);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_digest_key UNIQUE (digest);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.tombstones
    ADD CONSTRAINT tombstones_pkey PRIMARY KEY (withdrawal, url);
ALTER TABLE ONLY public.verifications
    ADD CONSTRAINT verifications_pkey PRIMARY KEY (bust);
ALTER TABLE ONLY public.walks
    ADD CONSTRAINT walks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.withdrawals
    ADD CONSTRAINT withdrawals_pkey PRIMARY KEY (bust);
CREATE INDEX bust_names_by_bust ON public.bust_names USING btree (bust);
CREATE INDEX busts_awaiting_replicas ON public.busts USING btree (fence_seq) WHERE (inner_at IS NULL);
CREATE INDEX busts_by_actor ON public.busts USING btree (actor, seq);
CREATE INDEX busts_by_kind ON public.busts USING btree (kind, seq);
CREATE INDEX busts_by_site ON public.busts USING btree (site, seq);
CREATE INDEX busts_by_time ON public.busts USING btree (at);
CREATE INDEX busts_by_verdict ON public.busts USING btree (verdict, seq) WHERE (verdict IS NOT NULL);
CREATE INDEX busts_unsettled ON public.busts USING btree (seq) WHERE (confirmed_at IS NULL);
CREATE INDEX deliveries_by_lane ON public.deliveries USING btree (lane, bust) WHERE (lane IS NOT NULL);
CREATE INDEX deliveries_due ON public.deliveries USING btree (site, target, priority, next_try_at) WHERE (next_try_at IS NOT NULL);
CREATE INDEX deliveries_refused ON public.deliveries USING btree (site, target) WHERE (refused = 1);
CREATE INDEX events_about_access ON public.events USING btree (seq) WHERE (topic = 'access'::text);
CREATE INDEX events_about_config ON public.events USING btree (at) WHERE (topic = 'config'::text);
CREATE INDEX incidents_by_end ON public.incidents USING btree (ended_at);
CREATE INDEX notes_by_incident ON public.notes USING btree (incident, seq);
CREATE INDEX outages_by_end ON public.outages USING btree (ended_at);
CREATE INDEX outages_by_incident ON public.outages USING btree (incident);
CREATE UNIQUE INDEX outages_in_order ON public.outages USING btree (started_at, seq);
CREATE INDEX outcomes_by_age ON public.outcomes USING btree (at);
CREATE INDEX post_urls_by_page ON public.post_urls USING btree (site, page, query);
CREATE INDEX post_urls_by_post ON public.post_urls USING btree (site, post);
CREATE UNIQUE INDEX posts_in_order ON public.posts USING btree (site, "position");
CREATE INDEX shared_names_by_page ON public.shared_names USING btree (page);
CREATE INDEX shared_pages_by_expiry ON public.shared_pages USING btree (expires_at);
CREATE UNIQUE INDEX shared_pages_by_key ON public.shared_pages USING btree (key_digest, variant);
CREATE INDEX tombstones_by_page ON public.tombstones USING btree (site, page);
CREATE INDEX verifications_due ON public.verifications USING btree (site, next_at) WHERE (next_at IS NOT NULL);
CREATE INDEX walks_by_root ON public.walks USING btree (root, id);
CREATE INDEX walks_running ON public.walks USING btree (id) WHERE (state = 'running'::text);
CREATE INDEX withdrawals_in_force ON public.withdrawals USING btree (site, lane) WHERE (restored_by IS NULL);
CREATE INDEX withdrawals_in_order ON public.withdrawals USING btree (site, bust) WHERE (restored_by IS NULL);
ALTER TABLE ONLY public.passes
    ADD CONSTRAINT passes_operator_fkey FOREIGN KEY (operator) REFERENCES public.operators(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.shared_names
    ADD CONSTRAINT shared_names_page_fkey FOREIGN KEY (page) REFERENCES public.shared_pages(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sitemap_files
    ADD CONSTRAINT sitemap_files_walk_fkey FOREIGN KEY (walk) REFERENCES public.walks(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.sitemap_lists
    ADD CONSTRAINT sitemap_lists_root_fkey FOREIGN KEY (root) REFERENCES public.sitemaps(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.walks
    ADD CONSTRAINT walks_root_fkey FOREIGN KEY (root) REFERENCES public.sitemaps(id) ON DELETE CASCADE;

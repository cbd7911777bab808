--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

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

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: structout_approvals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_approvals (
    number bigint NOT NULL,
    id text NOT NULL,
    state text NOT NULL,
    state_ms bigint NOT NULL,
    expires_ms bigint,
    releases bigint DEFAULT 0 NOT NULL,
    added text NOT NULL,
    decided text
);


--
-- Name: structout_approvals_number_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.structout_approvals ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.structout_approvals_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: structout_bundle_changes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_changes (
    environment text NOT NULL,
    node text NOT NULL,
    structure text NOT NULL,
    manifest_before text,
    manifest_after text
);


--
-- Name: structout_bundle_counts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_counts (
    environment text NOT NULL,
    node text NOT NULL,
    hash text NOT NULL,
    shadow bigint NOT NULL,
    outcome text NOT NULL,
    runs bigint NOT NULL,
    requests bigint NOT NULL,
    tokens bigint NOT NULL,
    elapsed_ms bigint NOT NULL
);


--
-- Name: structout_bundle_demands; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_demands (
    environment text NOT NULL,
    canaries bigint NOT NULL,
    thresholds text NOT NULL
);


--
-- Name: structout_bundle_gated; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_gated (
    environment text NOT NULL
);


--
-- Name: structout_bundle_gates; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_gates (
    hash text NOT NULL,
    thresholds text NOT NULL
);


--
-- Name: structout_bundle_holds; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_holds (
    holder text NOT NULL,
    hash text NOT NULL
);


--
-- Name: structout_bundle_log; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_log (
    seq bigint NOT NULL,
    unix_ms bigint NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    bundle text,
    hash text,
    detail text NOT NULL
);


--
-- Name: structout_bundle_log_seq_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.structout_bundle_log ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.structout_bundle_log_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: structout_bundle_releases; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_releases (
    environment text NOT NULL,
    node text NOT NULL,
    structure text NOT NULL,
    manifest text NOT NULL,
    revision bigint NOT NULL
);


--
-- Name: structout_bundle_tallies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundle_tallies (
    environment text NOT NULL,
    node text NOT NULL,
    start_ms bigint NOT NULL,
    hash text NOT NULL,
    shadow bigint NOT NULL,
    outcome text NOT NULL,
    runs bigint NOT NULL,
    requests bigint NOT NULL,
    tokens bigint NOT NULL,
    elapsed_ms bigint NOT NULL
);


--
-- Name: structout_bundles; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_bundles (
    hash text NOT NULL,
    id text NOT NULL,
    version text NOT NULL,
    structure text NOT NULL,
    files text,
    stage text NOT NULL,
    gate_passed bigint,
    published_ms bigint NOT NULL,
    stage_ms bigint NOT NULL
);


--
-- Name: structout_cache; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_cache (
    cache_key text NOT NULL,
    entry text NOT NULL,
    start_byte bigint NOT NULL,
    end_byte bigint NOT NULL,
    created_ms bigint NOT NULL
);


--
-- Name: structout_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_migrations (
    component text NOT NULL,
    version bigint NOT NULL
);


--
-- Name: structout_outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.structout_outbox (
    id bigint NOT NULL,
    intent_key text NOT NULL,
    action text NOT NULL,
    arguments text NOT NULL,
    state text NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    lease bigint DEFAULT 0 NOT NULL,
    in_doubt bigint DEFAULT 0 NOT NULL,
    conflicts bigint DEFAULT 0 NOT NULL,
    result text,
    last_error text,
    created_ms bigint NOT NULL,
    due_ms bigint,
    delivered_ms bigint
);


--
-- Name: structout_outbox_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.structout_outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.structout_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Data for Name: structout_approvals; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_approvals OVERRIDING SYSTEM VALUE VALUES (1, '189181564ba4c8b021c7171a2837e2da-1', 'waiting', 1798752308640, 8105952308637, 0, '{"version":1,"structure":"c6d269971b1cd697","preamble":"885d57eed23631d9","settings":{"instructions":"","prompt_version":null,"model":null,"mode":null,"exact":false,"choices":[],"temperature":null,"max_tokens":null,"reask_max_tokens":null,"extra_body":{},"required_tools":[]},"limits":{"reasks":2,"retries":2,"tool_turns":8,"requests":50,"total_tokens":null,"backoff":{"secs":0,"nanos":500000000},"deadline":{"secs":600,"nanos":0},"request_timeout":{"secs":300,"nanos":0},"stall_timeout":{"secs":120,"nanos":0},"input_bytes":8388608,"reply_bytes":8388608,"approval_expiry":{"secs":6307200000,"nanos":0}},"caller":{"id":"","scope":null,"roles":[]},"tags":{"desk":"north"},"messages":[{"user":{"origin":"input","text":"The roof leaks over order 7."}},{"assistant":{"text":"","calls":[{"id":"1","name":"pay","arguments":"{\"order\":7,\"amount\":\"250.00\"}"}]}}],"progress":{"examples":0,"rejected":[],"reasks":0,"retries":0,"tool_turns":0,"asked_for_brevity":false,"closing":false,"has_media":false,"ledger":[],"input_digest":"183cd9f3c4012561e8d8a3f06d2cf9af5ef4448cdbe81a44593494fa450c86c8"},"report":{"run_id":"189181564ba4c8b021c7171a2837e2da","model":"scripted:model","mode":"native","schema_fingerprint":"c8a41f5516a68a4c","prompt_fingerprint":"fb29e6c44fed76b5","prompt_version":null,"attempts":[{"model":"scripted:model","mode":"native","outcome":"tool_calls","violations":[],"repairs":[],"raw":"{\"order\":7,\"amount\":\"250.00\"}","error":null,"request_id":null,"latency":{"secs":0,"nanos":120746},"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0}}],"tool_calls":[{"id":"1","name":"pay","arguments":"{\"amount\":\"250.00\",\"order\":7}","status":"pending","result":"","idempotency_key":"4f6c6c5c335e93a7964ba8bb92fe12b6d05df7562a6aa369f36876ec4be22dab","latency":{"secs":0,"nanos":0}}],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0},"elapsed":{"secs":0,"nanos":966008},"notes":[]},"settled_calls":0,"decisions":{},"expires_unix_ms":8105952308637}', NULL);
INSERT INTO public.structout_approvals OVERRIDING SYSTEM VALUE VALUES (2, 'a264a2d4cf3f333759cd2e50d88292c6-1', 'waiting', 1798752308646, 1798752308644, 0, '{"version":1,"structure":"c6d269971b1cd697","preamble":"885d57eed23631d9","settings":{"instructions":"","prompt_version":null,"model":null,"mode":null,"exact":false,"choices":[],"temperature":null,"max_tokens":null,"reask_max_tokens":null,"extra_body":{},"required_tools":[]},"limits":{"reasks":2,"retries":2,"tool_turns":8,"requests":50,"total_tokens":null,"backoff":{"secs":0,"nanos":500000000},"deadline":{"secs":600,"nanos":0},"request_timeout":{"secs":300,"nanos":0},"stall_timeout":{"secs":120,"nanos":0},"input_bytes":8388608,"reply_bytes":8388608,"approval_expiry":{"secs":0,"nanos":0}},"caller":{"id":"u1","scope":null,"roles":["agent"],"attributes":{"name":"Zoë 李"}},"tags":{"desk":"north"},"messages":[{"user":{"origin":"input","text":"The roof leaks over order 7."}},{"assistant":{"text":"","calls":[{"id":"1","name":"pay","arguments":"{\"order\":7,\"amount\":\"250.00\"}"}]}}],"progress":{"examples":0,"rejected":[],"reasks":0,"retries":0,"tool_turns":0,"asked_for_brevity":false,"closing":false,"has_media":false,"ledger":[],"input_digest":"183cd9f3c4012561e8d8a3f06d2cf9af5ef4448cdbe81a44593494fa450c86c8"},"report":{"run_id":"a264a2d4cf3f333759cd2e50d88292c6","model":"scripted:model","mode":"native","schema_fingerprint":"c8a41f5516a68a4c","prompt_fingerprint":"fb29e6c44fed76b5","prompt_version":null,"attempts":[{"model":"scripted:model","mode":"native","outcome":"tool_calls","violations":[],"repairs":[],"raw":"{\"order\":7,\"amount\":\"250.00\"}","error":null,"request_id":null,"latency":{"secs":0,"nanos":62868},"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0}}],"tool_calls":[{"id":"1","name":"pay","arguments":"{\"amount\":\"250.00\",\"order\":7}","status":"pending","result":"","idempotency_key":"522b92643627ff786b7304b9afd0d1e387ba41899293e2d81f5350fb0f9f0000","latency":{"secs":0,"nanos":0}}],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0},"elapsed":{"secs":0,"nanos":828840},"notes":[]},"settled_calls":0,"decisions":{},"expires_unix_ms":1798752308644}', NULL);
INSERT INTO public.structout_approvals OVERRIDING SYSTEM VALUE VALUES (3, '9191e6cf353059e72b4e20bf17e3ff71-1', 'decided', 1798752308653, 8105952308649, 0, '{"version":1,"structure":"c6d269971b1cd697","preamble":"885d57eed23631d9","settings":{"instructions":"","prompt_version":null,"model":null,"mode":null,"exact":false,"choices":[],"temperature":null,"max_tokens":null,"reask_max_tokens":null,"extra_body":{},"required_tools":[]},"limits":{"reasks":2,"retries":2,"tool_turns":8,"requests":50,"total_tokens":null,"backoff":{"secs":0,"nanos":500000000},"deadline":{"secs":600,"nanos":0},"request_timeout":{"secs":300,"nanos":0},"stall_timeout":{"secs":120,"nanos":0},"input_bytes":8388608,"reply_bytes":8388608,"approval_expiry":{"secs":6307200000,"nanos":0}},"caller":{"id":"u2","scope":null,"roles":["agent"],"attributes":{"name":"Zoë 李"}},"tags":{"desk":"north"},"messages":[{"user":{"origin":"input","text":"The roof leaks over order 7."}},{"assistant":{"text":"","calls":[{"id":"1","name":"pay","arguments":"{\"order\":7,\"amount\":\"250.00\"}"}]}}],"progress":{"examples":0,"rejected":[],"reasks":0,"retries":0,"tool_turns":0,"asked_for_brevity":false,"closing":false,"has_media":false,"ledger":[],"input_digest":"183cd9f3c4012561e8d8a3f06d2cf9af5ef4448cdbe81a44593494fa450c86c8"},"report":{"run_id":"9191e6cf353059e72b4e20bf17e3ff71","model":"scripted:model","mode":"native","schema_fingerprint":"c8a41f5516a68a4c","prompt_fingerprint":"fb29e6c44fed76b5","prompt_version":null,"attempts":[{"model":"scripted:model","mode":"native","outcome":"tool_calls","violations":[],"repairs":[],"raw":"{\"order\":7,\"amount\":\"250.00\"}","error":null,"request_id":null,"latency":{"secs":0,"nanos":27411},"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0}}],"tool_calls":[{"id":"1","name":"pay","arguments":"{\"amount\":\"250.00\",\"order\":7}","status":"pending","result":"","idempotency_key":"c49e7676b8b84151f18b04ea0daf9885de301184ce669a15d75260ce795a3758","latency":{"secs":0,"nanos":0}}],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0},"elapsed":{"secs":0,"nanos":694681},"notes":[]},"settled_calls":0,"decisions":{},"expires_unix_ms":8105952308649}', '{"version":1,"structure":"c6d269971b1cd697","preamble":"885d57eed23631d9","settings":{"instructions":"","prompt_version":null,"model":null,"mode":null,"exact":false,"choices":[],"temperature":null,"max_tokens":null,"reask_max_tokens":null,"extra_body":{},"required_tools":[]},"limits":{"reasks":2,"retries":2,"tool_turns":8,"requests":50,"total_tokens":null,"backoff":{"secs":0,"nanos":500000000},"deadline":{"secs":600,"nanos":0},"request_timeout":{"secs":300,"nanos":0},"stall_timeout":{"secs":120,"nanos":0},"input_bytes":8388608,"reply_bytes":8388608,"approval_expiry":{"secs":6307200000,"nanos":0}},"caller":{"id":"u2","scope":null,"roles":["agent"],"attributes":{"name":"Zoë 李"}},"tags":{"desk":"north"},"messages":[{"user":{"origin":"input","text":"The roof leaks over order 7."}},{"assistant":{"text":"","calls":[{"id":"1","name":"pay","arguments":"{\"order\":7,\"amount\":\"250.00\"}"}]}}],"progress":{"examples":0,"rejected":[],"reasks":0,"retries":0,"tool_turns":0,"asked_for_brevity":false,"closing":false,"has_media":false,"ledger":[],"input_digest":"183cd9f3c4012561e8d8a3f06d2cf9af5ef4448cdbe81a44593494fa450c86c8"},"report":{"run_id":"9191e6cf353059e72b4e20bf17e3ff71","model":"scripted:model","mode":"native","schema_fingerprint":"c8a41f5516a68a4c","prompt_fingerprint":"fb29e6c44fed76b5","prompt_version":null,"attempts":[{"model":"scripted:model","mode":"native","outcome":"tool_calls","violations":[],"repairs":[],"raw":"{\"order\":7,\"amount\":\"250.00\"}","error":null,"request_id":null,"latency":{"secs":0,"nanos":27411},"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0}}],"tool_calls":[{"id":"1","name":"pay","arguments":"{\"amount\":\"150\",\"order\":7}","status":"pending","result":"","idempotency_key":"c49e7676b8b84151f18b04ea0daf9885de301184ce669a15d75260ce795a3758","latency":{"secs":0,"nanos":0},"decision":{"by":"lead","reason":"only the lid","is_approved":true,"is_edited":true,"unix_ms":1798752308653}}],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0},"elapsed":{"secs":0,"nanos":694681},"notes":[]},"settled_calls":0,"decisions":{"1":"approved"},"expires_unix_ms":8105952308649}');
INSERT INTO public.structout_approvals OVERRIDING SYSTEM VALUE VALUES (5, '9bb045708adb630285da77883a02652a-1', 'done', 1798752310680, 8105952310665, 0, '{"version":1,"structure":"c6d269971b1cd697","preamble":"885d57eed23631d9","settings":{"instructions":"","prompt_version":null,"model":null,"mode":null,"exact":false,"choices":[],"temperature":null,"max_tokens":null,"reask_max_tokens":null,"extra_body":{},"required_tools":[]},"limits":{"reasks":2,"retries":2,"tool_turns":8,"requests":50,"total_tokens":null,"backoff":{"secs":0,"nanos":500000000},"deadline":{"secs":600,"nanos":0},"request_timeout":{"secs":300,"nanos":0},"stall_timeout":{"secs":120,"nanos":0},"input_bytes":8388608,"reply_bytes":8388608,"approval_expiry":{"secs":6307200000,"nanos":0}},"caller":{"id":"u4","scope":null,"roles":["agent"],"attributes":{"name":"Zoë 李"}},"tags":{"desk":"north"},"messages":[{"user":{"origin":"input","text":"The roof leaks over order 7."}},{"assistant":{"text":"","calls":[{"id":"1","name":"pay","arguments":"{\"order\":7,\"amount\":\"250.00\"}"}]}}],"progress":{"examples":0,"rejected":[],"reasks":0,"retries":0,"tool_turns":0,"asked_for_brevity":false,"closing":false,"has_media":false,"ledger":[],"input_digest":"183cd9f3c4012561e8d8a3f06d2cf9af5ef4448cdbe81a44593494fa450c86c8"},"report":{"run_id":"9bb045708adb630285da77883a02652a","model":"scripted:model","mode":"native","schema_fingerprint":"c8a41f5516a68a4c","prompt_fingerprint":"fb29e6c44fed76b5","prompt_version":null,"attempts":[{"model":"scripted:model","mode":"native","outcome":"tool_calls","violations":[],"repairs":[],"raw":"{\"order\":7,\"amount\":\"250.00\"}","error":null,"request_id":null,"latency":{"secs":0,"nanos":53079},"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0}}],"tool_calls":[{"id":"1","name":"pay","arguments":"{\"amount\":\"250.00\",\"order\":7}","status":"pending","result":"","idempotency_key":"892eae349f6c18581c9ad5f6ee58dc9a5903b66e0a4b58f38d2dc6f5671c6b6b","latency":{"secs":0,"nanos":0}}],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0},"elapsed":{"secs":0,"nanos":1215214},"notes":[]},"settled_calls":0,"decisions":{},"expires_unix_ms":8105952310665}', '{"version":1,"structure":"c6d269971b1cd697","preamble":"885d57eed23631d9","settings":{"instructions":"","prompt_version":null,"model":null,"mode":null,"exact":false,"choices":[],"temperature":null,"max_tokens":null,"reask_max_tokens":null,"extra_body":{},"required_tools":[]},"limits":{"reasks":2,"retries":2,"tool_turns":8,"requests":50,"total_tokens":null,"backoff":{"secs":0,"nanos":500000000},"deadline":{"secs":600,"nanos":0},"request_timeout":{"secs":300,"nanos":0},"stall_timeout":{"secs":120,"nanos":0},"input_bytes":8388608,"reply_bytes":8388608,"approval_expiry":{"secs":6307200000,"nanos":0}},"caller":{"id":"u4","scope":null,"roles":["agent"],"attributes":{"name":"Zoë 李"}},"tags":{"desk":"north"},"messages":[{"user":{"origin":"input","text":"The roof leaks over order 7."}},{"assistant":{"text":"","calls":[{"id":"1","name":"pay","arguments":"{\"order\":7,\"amount\":\"250.00\"}"}]}}],"progress":{"examples":0,"rejected":[],"reasks":0,"retries":0,"tool_turns":0,"asked_for_brevity":false,"closing":false,"has_media":false,"ledger":[],"input_digest":"183cd9f3c4012561e8d8a3f06d2cf9af5ef4448cdbe81a44593494fa450c86c8"},"report":{"run_id":"9bb045708adb630285da77883a02652a","model":"scripted:model","mode":"native","schema_fingerprint":"c8a41f5516a68a4c","prompt_fingerprint":"fb29e6c44fed76b5","prompt_version":null,"attempts":[{"model":"scripted:model","mode":"native","outcome":"tool_calls","violations":[],"repairs":[],"raw":"{\"order\":7,\"amount\":\"250.00\"}","error":null,"request_id":null,"latency":{"secs":0,"nanos":53079},"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0}}],"tool_calls":[{"id":"1","name":"pay","arguments":"{\"amount\":\"250.00\",\"order\":7}","status":"pending","result":"","idempotency_key":"892eae349f6c18581c9ad5f6ee58dc9a5903b66e0a4b58f38d2dc6f5671c6b6b","latency":{"secs":0,"nanos":0},"decision":{"by":"lead","reason":"too late","is_approved":false,"is_edited":false,"unix_ms":1798752310670}}],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0},"elapsed":{"secs":0,"nanos":1215214},"notes":[]},"settled_calls":0,"decisions":{"1":{"rejected":"too late"}},"expires_unix_ms":8105952310665}');
INSERT INTO public.structout_approvals OVERRIDING SYSTEM VALUE VALUES (4, '3e25d32ccbb72c8df6cf934103b926a8-1', 'resuming', 1798752308663, 8105952308656, 0, '{"version":1,"structure":"c6d269971b1cd697","preamble":"885d57eed23631d9","settings":{"instructions":"","prompt_version":null,"model":null,"mode":null,"exact":false,"choices":[],"temperature":null,"max_tokens":null,"reask_max_tokens":null,"extra_body":{},"required_tools":[]},"limits":{"reasks":2,"retries":2,"tool_turns":8,"requests":50,"total_tokens":null,"backoff":{"secs":0,"nanos":500000000},"deadline":{"secs":600,"nanos":0},"request_timeout":{"secs":300,"nanos":0},"stall_timeout":{"secs":120,"nanos":0},"input_bytes":8388608,"reply_bytes":8388608,"approval_expiry":{"secs":6307200000,"nanos":0}},"caller":{"id":"u3","scope":null,"roles":["agent"],"attributes":{"name":"Zoë 李"}},"tags":{"desk":"north"},"messages":[{"user":{"origin":"input","text":"The roof leaks over order 7."}},{"assistant":{"text":"","calls":[{"id":"1","name":"pay","arguments":"{\"order\":7,\"amount\":\"250.00\"}"}]}}],"progress":{"examples":0,"rejected":[],"reasks":0,"retries":0,"tool_turns":0,"asked_for_brevity":false,"closing":false,"has_media":false,"ledger":[],"input_digest":"183cd9f3c4012561e8d8a3f06d2cf9af5ef4448cdbe81a44593494fa450c86c8"},"report":{"run_id":"3e25d32ccbb72c8df6cf934103b926a8","model":"scripted:model","mode":"native","schema_fingerprint":"c8a41f5516a68a4c","prompt_fingerprint":"fb29e6c44fed76b5","prompt_version":null,"attempts":[{"model":"scripted:model","mode":"native","outcome":"tool_calls","violations":[],"repairs":[],"raw":"{\"order\":7,\"amount\":\"250.00\"}","error":null,"request_id":null,"latency":{"secs":0,"nanos":31078},"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0}}],"tool_calls":[{"id":"1","name":"pay","arguments":"{\"amount\":\"250.00\",\"order\":7}","status":"pending","result":"","idempotency_key":"0bad5c15042feb6c97221fcdf43f7b12e6a55cffdf59c1aab6e6b15524088bc1","latency":{"secs":0,"nanos":0}}],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0},"elapsed":{"secs":0,"nanos":833690},"notes":[]},"settled_calls":0,"decisions":{},"expires_unix_ms":8105952308656}', '{"version":1,"structure":"c6d269971b1cd697","preamble":"885d57eed23631d9","settings":{"instructions":"","prompt_version":null,"model":null,"mode":null,"exact":false,"choices":[],"temperature":null,"max_tokens":null,"reask_max_tokens":null,"extra_body":{},"required_tools":[]},"limits":{"reasks":2,"retries":2,"tool_turns":8,"requests":50,"total_tokens":null,"backoff":{"secs":0,"nanos":500000000},"deadline":{"secs":600,"nanos":0},"request_timeout":{"secs":300,"nanos":0},"stall_timeout":{"secs":120,"nanos":0},"input_bytes":8388608,"reply_bytes":8388608,"approval_expiry":{"secs":6307200000,"nanos":0}},"caller":{"id":"u3","scope":null,"roles":["agent"],"attributes":{"name":"Zoë 李"}},"tags":{"desk":"north"},"messages":[{"user":{"origin":"input","text":"The roof leaks over order 7."}},{"assistant":{"text":"","calls":[{"id":"1","name":"pay","arguments":"{\"order\":7,\"amount\":\"250.00\"}"}]}}],"progress":{"examples":0,"rejected":[],"reasks":0,"retries":0,"tool_turns":0,"asked_for_brevity":false,"closing":false,"has_media":false,"ledger":[],"input_digest":"183cd9f3c4012561e8d8a3f06d2cf9af5ef4448cdbe81a44593494fa450c86c8"},"report":{"run_id":"3e25d32ccbb72c8df6cf934103b926a8","model":"scripted:model","mode":"native","schema_fingerprint":"c8a41f5516a68a4c","prompt_fingerprint":"fb29e6c44fed76b5","prompt_version":null,"attempts":[{"model":"scripted:model","mode":"native","outcome":"tool_calls","violations":[],"repairs":[],"raw":"{\"order\":7,\"amount\":\"250.00\"}","error":null,"request_id":null,"latency":{"secs":0,"nanos":31078},"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0}}],"tool_calls":[{"id":"1","name":"pay","arguments":"{\"amount\":\"250.00\",\"order\":7}","status":"pending","result":"","idempotency_key":"0bad5c15042feb6c97221fcdf43f7b12e6a55cffdf59c1aab6e6b15524088bc1","latency":{"secs":0,"nanos":0},"decision":{"by":"lead","reason":null,"is_approved":true,"is_edited":false,"unix_ms":1798752308660}}],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0},"elapsed":{"secs":0,"nanos":833690},"notes":[]},"settled_calls":0,"decisions":{"1":"approved"},"expires_unix_ms":8105952308656}');


--
-- Data for Name: structout_bundle_changes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_changes VALUES ('production', 'triage', '259f7308d8cce0eb', '{"node":{"environment":"production","name":"triage"},"structure":"259f7308d8cce0eb","stable":{"id":"triage","version":"1","hash":"e184b028fd8c885c5fc001601c7aefd37901dc873a07ad43451ff1d74d589fe3","degraded":false},"trial":null,"earlier":[]}', '{"node":{"environment":"production","name":"triage"},"structure":"259f7308d8cce0eb","stable":{"id":"triage","version":"1","hash":"e184b028fd8c885c5fc001601c7aefd37901dc873a07ad43451ff1d74d589fe3","degraded":false},"trial":{"candidate":{"id":"triage","version":"2","hash":"051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0","degraded":false},"traffic":{"shadow":100}},"earlier":[]}');


--
-- Data for Name: structout_bundle_counts; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: structout_bundle_demands; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_demands VALUES ('production', 1, 'correct >= 0.9
');


--
-- Data for Name: structout_bundle_gated; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_gated VALUES ('production');


--
-- Data for Name: structout_bundle_gates; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_gates VALUES ('051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0', 'correct >= 0
');
INSERT INTO public.structout_bundle_gates VALUES ('c5f46f426e2dd79605527fbca1711c218a5a7759ed3a6cf1cd71cce7e6d3b55a', 'correct >= 0.9
');


--
-- Data for Name: structout_bundle_holds; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: structout_bundle_log; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (1, 1798752310765, 'ci', 'publish', 'triage@1', 'e184b028fd8c885c5fc001601c7aefd37901dc873a07ad43451ff1d74d589fe3', '');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (2, 1798752310771, 'ci', 'publish', 'triage@2', '051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0', '');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (3, 1798752310774, 'ci', 'publish', 'triage@3', 'c5f46f426e2dd79605527fbca1711c218a5a7759ed3a6cf1cd71cce7e6d3b55a', '');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (4, 1798752310782, 'ci', 'promote', 'triage@1', 'e184b028fd8c885c5fc001601c7aefd37901dc873a07ad43451ff1d74d589fe3', 'production/triage, was empty');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (5, 1798752310787, 'ci', 'require-gate', NULL, NULL, 'production, on, also for canaries, correct >= 0.9');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (6, 1798752310795, 'ci', 'gate', 'triage@2', '051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0', 'passed ["correct >= 0"] on the cases 74040b6621193b15');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (7, 1798752310801, 'ci', 'gate', 'triage@3', 'c5f46f426e2dd79605527fbca1711c218a5a7759ed3a6cf1cd71cce7e6d3b55a', 'passed ["correct >= 0.9"] on the cases 74040b6621193b15');
INSERT INTO public.structout_bundle_log OVERRIDING SYSTEM VALUE VALUES (8, 1798752310805, 'ci', 'canary', 'triage@2', '051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0', 'production/triage, shadow on 100% of keys, was triage@1; reason: a trial');


--
-- Data for Name: structout_bundle_releases; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_releases VALUES ('production', 'triage', '259f7308d8cce0eb', '{"node":{"environment":"production","name":"triage"},"structure":"259f7308d8cce0eb","stable":{"id":"triage","version":"1","hash":"e184b028fd8c885c5fc001601c7aefd37901dc873a07ad43451ff1d74d589fe3","degraded":false},"trial":{"candidate":{"id":"triage","version":"2","hash":"051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0","degraded":false},"traffic":{"shadow":100}},"earlier":[]}', 2);


--
-- Data for Name: structout_bundle_tallies; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundle_tallies VALUES ('production', 'triage', 1798752300000, '051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0', 1, 'agrees:', 2, 0, 0, 0);
INSERT INTO public.structout_bundle_tallies VALUES ('production', 'triage', 1798752300000, '051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0', 1, 'agrees:urgency', 2, 0, 0, 0);
INSERT INTO public.structout_bundle_tallies VALUES ('production', 'triage', 1798752300000, '051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0', 1, 'ok', 2, 2, 0, 0);
INSERT INTO public.structout_bundle_tallies VALUES ('production', 'triage', 1798752300000, 'e184b028fd8c885c5fc001601c7aefd37901dc873a07ad43451ff1d74d589fe3', 0, 'ok', 2, 2, 0, 0);


--
-- Data for Name: structout_bundles; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_bundles VALUES ('e184b028fd8c885c5fc001601c7aefd37901dc873a07ad43451ff1d74d589fe3', 'triage', '1', '259f7308d8cce0eb', '{"bundle.toml":"format = 1\nid = \"triage\"\nversion = \"1\"\ninstructions = \"instructions.jinja\"\nexamples = \"examples.jsonl\"\noutput = \"output.json\"\nvariables = { shop = \"Acme\" }\nevaluation = \"cases.jsonl\"\n","cases.jsonl":"{\"input\": \"Yes.\", \"expected\": {\"urgency\": 2}}\n","examples.jsonl":"{\"input\": \"example v1\", \"output\": {\"urgency\": 3}}\n","instructions.jinja":"Prompt v1 for {{ shop }}.\nBe brief.\n","output.json":"{\n  \"format\": 1,\n  \"name\": \"Ticket\",\n  \"structure\": \"259f7308d8cce0eb\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"properties\": {\n      \"urgency\": {\n        \"type\": \"integer\",\n        \"minimum\": 1,\n        \"maximum\": 3\n      }\n    },\n    \"required\": [\n      \"urgency\"\n    ]\n  },\n  \"descriptions\": {},\n  \"digest\": \"eae0c588ae63c3eb\"\n}\n"}', 'active', NULL, 1798752310762, 1798752310762);
INSERT INTO public.structout_bundles VALUES ('051b3fc387cd0f7eb3c7d27b14f57151197f32686f9e6465ee17dcc1a3faebb0', 'triage', '2', '259f7308d8cce0eb', '{"bundle.toml":"format = 1\nid = \"triage\"\nversion = \"2\"\ninstructions = \"instructions.jinja\"\nexamples = \"examples.jsonl\"\noutput = \"output.json\"\nvariables = { shop = \"Acme\" }\nevaluation = \"cases.jsonl\"\n","cases.jsonl":"{\"input\": \"Yes.\", \"expected\": {\"urgency\": 2}}\n","examples.jsonl":"{\"input\": \"example v2\", \"output\": {\"urgency\": 3}}\n","instructions.jinja":"Prompt v2 for {{ shop }}.\nBe brief.\n","output.json":"{\n  \"format\": 1,\n  \"name\": \"Ticket\",\n  \"structure\": \"259f7308d8cce0eb\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"properties\": {\n      \"urgency\": {\n        \"type\": \"integer\",\n        \"minimum\": 1,\n        \"maximum\": 3\n      }\n    },\n    \"required\": [\n      \"urgency\"\n    ]\n  },\n  \"descriptions\": {},\n  \"digest\": \"eae0c588ae63c3eb\"\n}\n"}', 'active', 1, 1798752310769, 1798752310769);
INSERT INTO public.structout_bundles VALUES ('c5f46f426e2dd79605527fbca1711c218a5a7759ed3a6cf1cd71cce7e6d3b55a', 'triage', '3', '259f7308d8cce0eb', '{"bundle.toml":"format = 1\nid = \"triage\"\nversion = \"3\"\ninstructions = \"instructions.jinja\"\nexamples = \"examples.jsonl\"\noutput = \"output.json\"\nvariables = { shop = \"Acme\" }\nevaluation = \"cases.jsonl\"\n","cases.jsonl":"{\"input\": \"Yes.\", \"expected\": {\"urgency\": 2}}\n","examples.jsonl":"{\"input\": \"example v3\", \"output\": {\"urgency\": 3}}\n","instructions.jinja":"Prompt v3 for {{ shop }}.\nBe brief.\n","output.json":"{\n  \"format\": 1,\n  \"name\": \"Ticket\",\n  \"structure\": \"259f7308d8cce0eb\",\n  \"schema\": {\n    \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n    \"type\": \"object\",\n    \"properties\": {\n      \"urgency\": {\n        \"type\": \"integer\",\n        \"minimum\": 1,\n        \"maximum\": 3\n      }\n    },\n    \"required\": [\n      \"urgency\"\n    ]\n  },\n  \"descriptions\": {},\n  \"digest\": \"eae0c588ae63c3eb\"\n}\n"}', 'active', 1, 1798752310774, 1798752310774);


--
-- Data for Name: structout_cache; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_cache VALUES ('7a5838f43d4f13fd953ff2b8f98c388ed09a18a4e62206b5ee777e5ecf750061', '{"version":1,"model":"scripted:model","answer":"{\"status\":\"lost\"}","turns":[{"assistant":{"text":"{\"status\":\"lost\"}"}}],"places":[],"confidence":{"method":{"votes":2},"parts":[{"path":"","own":1.0,"least":1.0},{"path":"status","own":1.0,"least":1.0}]},"notes":[]}', 0, 335, 1798752310693);
INSERT INTO public.structout_cache VALUES ('8545e6b2ecaf536128aba8642ce28c9777b24c8504e915775fa8bfef6d2ec9ff', '{"version":1,"model":"scripted:model","answer":"{\"status\":\"shipped\"}","turns":[{"assistant":{"text":"","calls":[{"id":"1","name":"find_parcel","arguments":"{\"number\":7}"}]}},{"tool_results":[{"id":"1","name":"find_parcel","content":"It has shipped.","is_error":false,"citable":true}]},{"assistant":{"text":"{\"status\":\"shipped\"}"}}],"places":[],"confidence":null,"notes":[]}', 335, 782, 1798752310698);


--
-- Data for Name: structout_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_migrations VALUES ('approvals', 1);
INSERT INTO public.structout_migrations VALUES ('cache', 1);
INSERT INTO public.structout_migrations VALUES ('outbox', 1);
INSERT INTO public.structout_migrations VALUES ('bundle', 1);
INSERT INTO public.structout_migrations VALUES ('bundle additions', 1);


--
-- Data for Name: structout_outbox; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.structout_outbox OVERRIDING SYSTEM VALUE VALUES (1, 'called off', 'pay', '5', 'cancelled', 0, 0, 0, 0, NULL, 'a duplicate', 1798752310707, NULL, NULL);


--
-- Name: structout_approvals_number_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.structout_approvals_number_seq', 5, true);


--
-- Name: structout_bundle_log_seq_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.structout_bundle_log_seq_seq', 8, true);


--
-- Name: structout_outbox_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.structout_outbox_id_seq', 1, true);


--
-- Name: structout_approvals structout_approvals_id_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_approvals
    ADD CONSTRAINT structout_approvals_id_key UNIQUE (id);


--
-- Name: structout_approvals structout_approvals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_approvals
    ADD CONSTRAINT structout_approvals_pkey PRIMARY KEY (number);


--
-- Name: structout_bundle_changes structout_bundle_changes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_changes
    ADD CONSTRAINT structout_bundle_changes_pkey PRIMARY KEY (environment, node);


--
-- Name: structout_bundle_counts structout_bundle_counts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_counts
    ADD CONSTRAINT structout_bundle_counts_pkey PRIMARY KEY (environment, node, hash, shadow, outcome);


--
-- Name: structout_bundle_demands structout_bundle_demands_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_demands
    ADD CONSTRAINT structout_bundle_demands_pkey PRIMARY KEY (environment);


--
-- Name: structout_bundle_gated structout_bundle_gated_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_gated
    ADD CONSTRAINT structout_bundle_gated_pkey PRIMARY KEY (environment);


--
-- Name: structout_bundle_gates structout_bundle_gates_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_gates
    ADD CONSTRAINT structout_bundle_gates_pkey PRIMARY KEY (hash);


--
-- Name: structout_bundle_holds structout_bundle_holds_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_holds
    ADD CONSTRAINT structout_bundle_holds_pkey PRIMARY KEY (holder);


--
-- Name: structout_bundle_log structout_bundle_log_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_log
    ADD CONSTRAINT structout_bundle_log_pkey PRIMARY KEY (seq);


--
-- Name: structout_bundle_releases structout_bundle_releases_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_releases
    ADD CONSTRAINT structout_bundle_releases_pkey PRIMARY KEY (environment, node, structure);


--
-- Name: structout_bundle_tallies structout_bundle_tallies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundle_tallies
    ADD CONSTRAINT structout_bundle_tallies_pkey PRIMARY KEY (environment, node, start_ms, hash, shadow, outcome);


--
-- Name: structout_bundles structout_bundles_id_version_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundles
    ADD CONSTRAINT structout_bundles_id_version_key UNIQUE (id, version);


--
-- Name: structout_bundles structout_bundles_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_bundles
    ADD CONSTRAINT structout_bundles_pkey PRIMARY KEY (hash);


--
-- Name: structout_cache structout_cache_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_cache
    ADD CONSTRAINT structout_cache_pkey PRIMARY KEY (cache_key);


--
-- Name: structout_migrations structout_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_migrations
    ADD CONSTRAINT structout_migrations_pkey PRIMARY KEY (component);


--
-- Name: structout_outbox structout_outbox_intent_key_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_outbox
    ADD CONSTRAINT structout_outbox_intent_key_key UNIQUE (intent_key);


--
-- Name: structout_outbox structout_outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.structout_outbox
    ADD CONSTRAINT structout_outbox_pkey PRIMARY KEY (id);


--
-- Name: structout_approvals_state; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX structout_approvals_state ON public.structout_approvals USING btree (state, number);


--
-- Name: structout_cache_created; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX structout_cache_created ON public.structout_cache USING btree (created_ms);


--
-- Name: structout_cache_start; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX structout_cache_start ON public.structout_cache USING btree (start_byte);


--
-- Name: structout_outbox_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX structout_outbox_due ON public.structout_outbox USING btree (action, due_ms, id) WHERE (due_ms IS NOT NULL);


--
-- Name: structout_outbox_state; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX structout_outbox_state ON public.structout_outbox USING btree (state, id);


--
-- PostgreSQL database dump complete
--



PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE _sqlx_migrations (
    version BIGINT PRIMARY KEY,
    description TEXT NOT NULL,
    installed_on TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    success BOOLEAN NOT NULL,
    checksum BLOB NOT NULL,
    execution_time BIGINT NOT NULL
);
INSERT INTO _sqlx_migrations VALUES(1,'ledger','2027-01-04 17:34:25',1,X'ec1dd29b0b7b80281acd1e275b23e76b4fd81f0e904ca34669d09ea249e19729b616a5501b5cbfa7e20145d4f050a68f',19350796);
CREATE TABLE ledger_head (
    seq  BIGINT NOT NULL,
    hash TEXT NOT NULL,
    -- Set by the first replica. It keeps installations apart on one bus.
    id   TEXT,
    -- Retention's checkpoint: the chain is whole after this event.
    pruned      BIGINT NOT NULL DEFAULT 0,
    pruned_hash TEXT NOT NULL DEFAULT ''
);
INSERT INTO ledger_head VALUES(72,'2a1ec4d825eda36174d4d2ef3cc99f5e70df98d06b5ef025f9a276f7e32b97b4','e58ec7339841d93b',0,'');
CREATE TABLE events (
    seq   INTEGER PRIMARY KEY,
    at    BIGINT NOT NULL,
    actor TEXT NOT NULL,
    topic TEXT NOT NULL,
    body  TEXT NOT NULL,
    hash  TEXT NOT NULL
);
INSERT INTO events VALUES(1,1799084065896,'system:purgeboard','replica','{"type":"replica_joined","replica":"161f3649c0507c92","name":"web-1","version":"0.1.0"}','2de14ab3b19e06474d75c055b8c77ef79933d1e885fe67b4d13651e7549c02ad');
INSERT INTO events VALUES(2,1799084066210,'env:admin-token','access','{"type":"operator_added","name":"editor","role":"operator"}','f51fa7c26ad15a1c38955623edc8c5fe789354f709ab4b7936e1d7362b623bcf');
INSERT INTO events VALUES(3,1799084066260,'env:admin-token','access','{"type":"token_created","name":"cms","role":"operator","site":"blog"}','959b4ab3cc63276f5c864682780303d731d4376137ee474495c581658082e097');
INSERT INTO events VALUES(4,1799084066296,'env:admin-token','access','{"type":"token_created","name":"monitor","role":"viewer","site":null}','99499588ec9e34888c4697f323cce7559d1a17f407cdca7934a625d6443fb9f1');
INSERT INTO events VALUES(5,1799084066333,'env:admin-token','access','{"type":"token_created","name":"revoked","role":"admin","site":null}','1e2b62cf01b9c49e322db1995eebca8ba292a28e553dd9d11edfecb0319587e5');
INSERT INTO events VALUES(6,1799084066351,'env:admin-token','access','{"type":"token_revoked","name":"revoked"}','76ff95d22dba1bbe39276054edc9d83fb673bb5393cfb8cfa403d43c24540c96');
INSERT INTO events VALUES(7,1799084066362,'env:admin-token','post','{"type":"post_saved","site":"blog","id":"embargo","title":"embargo","urls":["/en/embargo","/de/embargo"],"tags":["post:embargo"]}','2c6dcdd23954edfcbc1d5a43710ca73b5a0b9d3c86382b27df43a1e76c8716d8');
INSERT INTO events VALUES(8,1799084066396,'env:admin-token','post','{"type":"post_saved","site":"blog","id":"late","title":"late","urls":["/late"],"tags":["post:late"]}','897f639518e77a9bc5564c60816fb830597e7712c4e25cf62e551ec7459e7efe');
INSERT INTO events VALUES(9,1799084066428,'env:admin-token','post','{"type":"post_saved","site":"blog","id":"a","title":"a","urls":["/a"],"tags":["post:a"]}','7c1931c543935cbe209e2fcc18e50d772b1bcd30576c8935b1d1abf51e7494a4');
INSERT INTO events VALUES(10,1799084066455,'env:admin-token','post','{"type":"post_saved","site":"blog","id":"cafe","title":"cafe","urls":["/café"],"tags":["post:cafe"]}','1c81462b1ecac6e96fa72b3c0687e14cb1a8853a36581e42a219ff167c93cc38');
INSERT INTO events VALUES(11,1799084066500,'env:admin-token','post','{"type":"post_saved","site":"blog","id":"resume","title":"resume","urls":["/résumé"],"tags":["post:resume"]}','a1621e1824161167df09a018eae784f90828f6e3a1d7b89e970f77f8d9bc2521');
INSERT INTO events VALUES(12,1799084066555,'env:admin-token','sitemap','{"type":"walk_started","site":"blog","url":"http://127.0.0.1:38409/sitemap.xml"}','116c59642f306ac9c6485fe4fda77ad776439c338aba522adfa1b3888287c2f3');
INSERT INTO events VALUES(13,1799084066750,'system:purgeboard','sitemap','{"type":"walk_ended","site":"blog","walk":12,"state":"completed"}','cfd521ca2ab5899634a63e1fd5ce53bea1d40be8273edcffdc234b0742b077b2');
INSERT INTO events VALUES(14,1799084067027,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/back"]},"reason":"restored","status":404}','c25c27e1033c532204da16729d11577e335351729a4caa9a21bc27905daab26f');
INSERT INTO events VALUES(15,1799084067088,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"tags":["post:embargo"],"urls":["/en/embargo","/de/embargo"]},"reason":"post","post":"embargo","status":451}','8600a42f1cb80821cea0afb9275cf62f3c6497a04519422d07da21112320bab2');
INSERT INTO events VALUES(16,1799084067107,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/?p=5"]},"reason":"query","status":410}','e3c3862bf04858e4c746dda77f1f050158209e4cdd75e804ece0edba22413e34');
INSERT INTO events VALUES(17,1799084067112,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/a?srsltid=x"]},"reason":"tracking","status":404}','4239b03e9856e68623e8f432708abbda01c677b08bd26d89b8b0f1e0fbb38cf9');
INSERT INTO events VALUES(18,1799084067176,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/b/__data.json"]},"reason":"companion","status":404}','f55526b090a002ea6a0c4a09724bca9308cbf4b4f81e4809513fd39ebfb3babd');
INSERT INTO events VALUES(19,1799084067227,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"urls":["/café"]},"reason":"decomposed","status":404}','38ae1242c58a8fd93690fcd64a92b4ce7d08fe5fc7a3a02dc941c5766d5f9985');
INSERT INTO events VALUES(20,1799084067311,'system:purgeboard','bust','{"type":"upstream_cleared","bust":14,"target":"withdraw_hook","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}','a5662bd9bea13f628bcb6243fd886364c809be9410559035f42afa8e729777d7');
INSERT INTO events VALUES(21,1799084067401,'system:purgeboard','bust','{"type":"upstream_cleared","bust":15,"target":"withdraw_hook","site":"blog","selection":{"tags":["post:embargo"],"urls":["/en/embargo","/de/embargo"]},"mode":"purge"}','be5d4f78029b2082b853f14454b509d9d0ac737c93fc00eb5e6807c1cfd42313');
INSERT INTO events VALUES(22,1799084067402,'system:purgeboard','bust','{"type":"upstream_cleared","bust":14,"target":"upstream","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}','d7b86461622080fae40e47f856ed67d8b2f75bdb1302a80c8ba4fab80d238f05');
INSERT INTO events VALUES(23,1799084067496,'system:purgeboard','bust','{"type":"upstream_cleared","bust":15,"target":"upstream","site":"blog","selection":{"tags":["post:embargo"],"urls":["/en/embargo","/de/embargo"]},"mode":"purge"}','590a56b6da8f9852d0ed458c769015d2b4c0a7cb678469a21d201987193c1850');
INSERT INTO events VALUES(24,1799084067504,'system:purgeboard','bust','{"type":"upstream_cleared","bust":16,"target":"withdraw_hook","site":"blog","selection":{"urls":["/?p=5"]},"mode":"purge"}','e093e952407db19d7b173876dcf99a7a2595d98a2780cc4527b248e6c6518bb8');
INSERT INTO events VALUES(25,1799084067603,'system:purgeboard','delivery','{"type":"confirmed","busts":[14]}','44b26171e41b0e1d8bfa83fa818a267862a0913660b4593c713d364432f10308');
INSERT INTO events VALUES(26,1799084067654,'system:purgeboard','bust','{"type":"upstream_cleared","bust":16,"target":"upstream","site":"blog","selection":{"urls":["/?p=5"]},"mode":"purge"}','f485fdef1366a9b50bee6841f145a72d620af17cc18fb2ae2122eecef26ac7cd');
INSERT INTO events VALUES(27,1799084067688,'system:purgeboard','bust','{"type":"upstream_cleared","bust":17,"target":"withdraw_hook","site":"blog","selection":{"urls":["/a?srsltid=x"]},"mode":"purge"}','b1ff3bef32e9976a415a141eab1455f0c2adaa9f63ae2bbfd0a861027d8eb979');
INSERT INTO events VALUES(28,1799084067690,'system:purgeboard','delivery','{"type":"confirmed","busts":[15]}','7437fd7383233978246bc33c6c4d0c6f60bb7df0d1b6f0601a9e3bb3c6115acc');
INSERT INTO events VALUES(29,1799084067777,'system:purgeboard','bust','{"type":"upstream_cleared","bust":18,"target":"withdraw_hook","site":"blog","selection":{"urls":["/b/__data.json"]},"mode":"purge"}','0dfae41786acf39baef3c9cb1c885850269aff7477b691ea4d5e9b817da7a397');
INSERT INTO events VALUES(30,1799084067817,'system:purgeboard','delivery','{"type":"confirmed","busts":[16]}','429387393f3796ee5b1aad842df4430e6247642dc5555b6279c1219ebe4a9e37');
INSERT INTO events VALUES(31,1799084067819,'system:purgeboard','bust','{"type":"upstream_cleared","bust":17,"target":"upstream","site":"blog","selection":{"urls":["/a?srsltid=x"]},"mode":"purge"}','9f5b986b6fa2bc35918bdbdd0b5e5bc0e465b1a813e1eed296f5197fe29480af');
INSERT INTO events VALUES(32,1799084067910,'system:purgeboard','bust','{"type":"upstream_cleared","bust":19,"target":"withdraw_hook","site":"blog","selection":{"urls":["/café"]},"mode":"purge"}','2faf857af715b8d6ea0b1bf52ddfa220970f8fc6f3ac6f78d712996010e546c2');
INSERT INTO events VALUES(33,1799084067955,'system:purgeboard','bust','{"type":"upstream_cleared","bust":18,"target":"upstream","site":"blog","selection":{"urls":["/b/__data.json"]},"mode":"purge"}','0769155ba74ba4f8c94746c8749815c67b5e12e4d0cf3840212e6e8b868c489e');
INSERT INTO events VALUES(34,1799084067996,'system:purgeboard','delivery','{"type":"confirmed","busts":[17]}','bfe8687fc723dd2787b21c29dd54d9335357f3b93393e4065de2756e80271242');
INSERT INTO events VALUES(35,1799084068025,'system:purgeboard','bust','{"type":"upstream_cleared","bust":19,"target":"upstream","site":"blog","selection":{"urls":["/café"]},"mode":"purge"}','a54b8f01d368150874c62c83c3a07de1cf0c03b7d91b046a3ceb8491c6ff513e');
INSERT INTO events VALUES(36,1799084068116,'system:purgeboard','delivery','{"type":"confirmed","busts":[18]}','6f50cebd1555870ee0894069bb43ced5ae938fade61b3f3c139259274d7b0ef6');
INSERT INTO events VALUES(37,1799084068178,'system:purgeboard','delivery','{"type":"confirmed","busts":[19]}','bf0aa59a9b6e9b71a6e7d8e4b96261acf2000901fa4a5dba6f559616b26a3978');
INSERT INTO events VALUES(38,1799084071162,'system:purgeboard','bust','{"type":"upstream_cleared","bust":14,"target":"upstream","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}','4bbdce3c6f8c28352444be6c64b9317c398751127a8bea0321e85b481a9519b0');
INSERT INTO events VALUES(39,1799084071296,'system:purgeboard','bust','{"type":"upstream_cleared","bust":15,"target":"upstream","site":"blog","selection":{"tags":["post:embargo"],"urls":["/en/embargo","/de/embargo"]},"mode":"purge"}','ff4cee9d5b7991caceff704a8f1ef672c55edc3ecf76ef1d0545eb822b182fad');
INSERT INTO events VALUES(40,1799084071495,'system:purgeboard','bust','{"type":"upstream_cleared","bust":16,"target":"upstream","site":"blog","selection":{"urls":["/?p=5"]},"mode":"purge"}','91e1387a9f2a6d1a37bbd4c3761e2b23f1ce1dfac7f2e669c4d36ad138df6e2a');
INSERT INTO events VALUES(41,1799084071596,'system:purgeboard','bust','{"type":"upstream_cleared","bust":17,"target":"upstream","site":"blog","selection":{"urls":["/a?srsltid=x"]},"mode":"purge"}','b56863458e70ca50d03fc1dcb0c3c7dfe867651e7b10b3a5027678ebd20c9072');
INSERT INTO events VALUES(42,1799084071680,'system:purgeboard','bust','{"type":"upstream_cleared","bust":18,"target":"upstream","site":"blog","selection":{"urls":["/b/__data.json"]},"mode":"purge"}','95d83a242547e3772d04c37767fb2c2295471ac603b05e1859085274b304ea0a');
INSERT INTO events VALUES(43,1799084072277,'system:purgeboard','bust','{"type":"upstream_cleared","bust":19,"target":"upstream","site":"blog","selection":{"urls":["/café"]},"mode":"purge"}','4be9e08d147909a349e648714308f84d1204a50f0f7f32ae1cc305bf449f56a7');
INSERT INTO events VALUES(44,1799084074604,'system:purgeboard','delivery','{"type":"probed","bust":17,"verdict":"verified","layer":null}','e180ee6dd45a78eb8c4aa14503bd6305b782381decc3209b697cbac576738002');
INSERT INTO events VALUES(45,1799084074611,'system:purgeboard','delivery','{"type":"probed","bust":16,"verdict":"verified","layer":null}','b990017cda96b70d0f244e3d9b417b75b52dcd84a00fcdb46506aed6f0675a5b');
INSERT INTO events VALUES(46,1799084074628,'system:purgeboard','delivery','{"type":"probed","bust":15,"verdict":"verified","layer":null}','762299c9ec7501f365aba6ff6ff0e3fa6bce80ccdf51203fb5d6fcd804bdfa2d');
INSERT INTO events VALUES(47,1799084074635,'system:purgeboard','delivery','{"type":"probed","bust":14,"verdict":"verified","layer":null}','1d3cc7ddeffba889fc0bccb0b2910c783838ce2e0198e1486a7ec459fb5fe1e5');
INSERT INTO events VALUES(48,1799084074670,'system:purgeboard','delivery','{"type":"probed","bust":18,"verdict":"verified","layer":null}','862d25180f39e3470fab41c430e46771ab15e05600766e07e883e9c568a2ae64');
INSERT INTO events VALUES(49,1799084075705,'system:purgeboard','delivery','{"type":"probed","bust":19,"verdict":"verified","layer":null}','68ec991034e91e89d3348cb2d8c30ddc90ebf10796029f206e12dca02f14c4d6');
INSERT INTO events VALUES(50,1799084075752,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"restore","mode":"purge","selection":{"urls":["/back"]},"reason":"restore","withdrawal":14}','ebae33d4a0c3acb9fc83a0e445a13b5ec24dc97f5c1caaf9efcc369e1c24f835');
INSERT INTO events VALUES(51,1799084075783,'system:purgeboard','bust','{"type":"upstream_cleared","bust":50,"target":"withdraw_hook","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}','3a8b388a5f12b366317f9901f03b6bfc1c89d75f98a81ddb36ea37ab44ed0f42');
INSERT INTO events VALUES(52,1799084075818,'system:purgeboard','bust','{"type":"upstream_cleared","bust":50,"target":"upstream","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}','786168fba950bc77aaf61b454ef725ea404401a3ada950234b09b318e8c477c4');
INSERT INTO events VALUES(53,1799084075870,'system:purgeboard','delivery','{"type":"confirmed","busts":[50]}','be4521c93af13d6dd6748dd9d8df2470c811bf2eae698e24ea3f51ad9041200d');
INSERT INTO events VALUES(54,1799084075910,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"bust","mode":"purge","selection":{"tags":["sport"]},"reason":"given up"}','8fb84df3953199c0966814d7266a7b49a4fd6541b619029ba20989c19814bea8');
INSERT INTO events VALUES(55,1799084075948,'system:purgeboard','bust','{"type":"upstream_cleared","bust":54,"target":"upstream","site":"blog","selection":{"tags":["sport"]},"mode":"purge"}','88e046715d381caa5f29df4a279c03138559457bb83c37aeb6fd973dff213d50');
INSERT INTO events VALUES(56,1799084076066,'system:purgeboard','outage','{"type":"outage_began","outage":"08e7b2522d3a50bd","dependency":"target","replica":"161f3649c0507c92","at":"2027-01-04T17:34:35.987Z","cause":"answered 401 Unauthorized"}','c3b6f33a417847264d238906a2a8c59e0f48e2b09564b0a5fa47459cb19cefaa');
INSERT INTO events VALUES(57,1799084077957,'system:purgeboard','delivery','{"type":"confirmed","busts":[54]}','931dd879bd176011fa7f9d0bf2f42f2894c29f9160848b15f3db4d09d313c5c5');
INSERT INTO events VALUES(58,1799084077957,'env:admin-token','delivery','{"type":"delivery_waived","bust":54,"target":"edge"}','49f3088447c324a6dc03010e0a1be9b8cbe515ebc1c7078394cad9757d90c86c');
INSERT INTO events VALUES(59,1799084077987,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"bust","mode":"purge","selection":{"tags":["weather"]},"reason":"edge refuses"}','c7e2df49e03a48c927bcefa529325fe5f76199eeec059e4794d06d01c6e01219');
INSERT INTO events VALUES(60,1799084078032,'system:purgeboard','bust','{"type":"upstream_cleared","bust":59,"target":"upstream","site":"blog","selection":{"tags":["weather"]},"mode":"purge"}','651ceed7cbf02216d179aa207bb7a702d8fcbc97b824e48b328a12daa961fbdb');
INSERT INTO events VALUES(61,1799084079245,'system:purgeboard','bust','{"type":"upstream_cleared","bust":50,"target":"upstream","site":"blog","selection":{"urls":["/back"]},"mode":"purge"}','3cae2326a368d74d89658510b0e1cc75e86ca1de964b1a4df52c8a7878fd3107');
INSERT INTO events VALUES(62,1799084079281,'system:purgeboard','bust','{"type":"upstream_cleared","bust":54,"target":"upstream","site":"blog","selection":{"tags":["sport"]},"mode":"purge"}','3b8dc6c9350aeb4e6d4542a4d8344e15cd020fe59d95f1171a1acf98440e3ebb');
INSERT INTO events VALUES(63,1799084080055,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"bust","mode":"purge","selection":{"prefixes":["/docs/"]},"reason":"edge is down"}','0f60f4bd481683377d00cdfa635a805d1acbe8d8348246ead55c0fc77e8a2882');
INSERT INTO events VALUES(64,1799084080069,'system:purgeboard','bust','{"type":"upstream_cleared","bust":63,"target":"upstream","site":"blog","selection":{"prefixes":["/docs/"]},"mode":"purge"}','5b808a7bd536f623a43f6390d10d525119cd5b43bd881100ea5d365395da0fec');
INSERT INTO events VALUES(65,1799084082120,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"bust","mode":"purge","selection":{"urls":["/news"]},"reason":"upstream is down"}','f1e553af72ca4e4083424f2a90187444e1411973c8b2025a038b88aa19b05aa0');
INSERT INTO events VALUES(66,1799084082400,'system:purgeboard','outage','{"type":"outage_began","outage":"b1ce28a49e770618","dependency":"target","replica":"161f3649c0507c92","at":"2027-01-04T17:34:42.145Z","cause":"answered 503 Service Unavailable"}','92db172d3444a01a8de8e2ebb3599aba00e5d0bcf7938a9294549e183e1f223a');
INSERT INTO events VALUES(67,1799084084217,'env:admin-token','bust','{"type":"bust","site":"blog","kind":"withdrawal","mode":"purge","selection":{"tags":["post:late"],"urls":["/late"]},"reason":"hook is down","post":"late","status":404}','739a3e9bb7631fbddeacdfcce7399f635d8109277fb86fd47a5684de632d787d');
INSERT INTO events VALUES(68,1799084084448,'system:purgeboard','outage','{"type":"outage_began","outage":"a6c2d8d034c0b2e6","dependency":"target","replica":"161f3649c0507c92","at":"2027-01-04T17:34:44.269Z","cause":"answered 503 Service Unavailable"}','24727cc2bd49be67b41e6a17158e095d944291b1cb689caf9464d5c04830d601');
INSERT INTO events VALUES(69,1799084086325,'system:purgeboard','outage','{"type":"outage_ended","outage":"08e7b2522d3a50bd","at":"2027-01-04T17:34:46.325Z","failures":10,"end_unknown":true}','205f7f8b10fa63ffc567729814126b278cc8681beef03c99c672744f63adb4b3');
INSERT INTO events VALUES(70,1799084086325,'system:purgeboard','outage','{"type":"outage_ended","outage":"b1ce28a49e770618","at":"2027-01-04T17:34:46.325Z","failures":4,"end_unknown":true}','7fba3f232e6cb36adcf606b2760ad1e54209d0d7ac08ce2a7ff7e1fdc14f4283');
INSERT INTO events VALUES(71,1799084086325,'system:purgeboard','outage','{"type":"outage_ended","outage":"a6c2d8d034c0b2e6","at":"2027-01-04T17:34:46.325Z","failures":1,"end_unknown":true}','5858858b85395723d2cba8c1faea39743a75a9181a20064d7a866f02b9ecb258');
INSERT INTO events VALUES(72,1799084086325,'system:purgeboard','replica','{"type":"replica_left","replica":"161f3649c0507c92","attested":false}','2a1ec4d825eda36174d4d2ef3cc99f5e70df98d06b5ef025f9a276f7e32b97b4');
CREATE TABLE outcomes (
    actor           TEXT NOT NULL,
    idempotency_key TEXT NOT NULL,
    fingerprint     TEXT NOT NULL,
    outcome         TEXT NOT NULL,
    at              BIGINT NOT NULL,
    PRIMARY KEY (actor, idempotency_key)
);
CREATE TABLE busts (
    seq           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL,
    site          TEXT NOT NULL,
    kind          TEXT NOT NULL,
    actor         TEXT NOT NULL,
    at            BIGINT NOT NULL,
    -- The event that replicas must reach: the bust, or its last upstream acknowledgement.
    fence_seq     BIGINT NOT NULL,
    fence_at      BIGINT NOT NULL,
    upstream_left BIGINT NOT NULL,
    edges_left    BIGINT NOT NULL,
    -- 1 if it changes no tombstone, so that time alone can make a silent replica harmless.
    expires       BIGINT NOT NULL,
    -- From then on an unconfirmed receipt is `partial`.
    late_at       BIGINT NOT NULL,
    -- When the upstream targets and the replicas had all acknowledged.
    inner_at      BIGINT,
    confirmed_at  BIGINT,
    -- What probes found: `verified` or `still_served`.
    verdict       TEXT
);
INSERT INTO busts VALUES(14,'14-c25c27e1','blog','withdrawal','env:admin-token',1799084067027,38,1799084071162,0,0,0,1799084069027,1799084067441,1799084067603,'verified');
INSERT INTO busts VALUES(15,'15-8600a42f','blog','withdrawal','env:admin-token',1799084067088,39,1799084071296,0,0,0,1799084069088,1799084067524,1799084067690,'verified');
INSERT INTO busts VALUES(16,'16-e3c3862b','blog','withdrawal','env:admin-token',1799084067107,40,1799084071495,0,0,0,1799084069107,1799084067665,1799084067817,'verified');
INSERT INTO busts VALUES(17,'17-4239b03e','blog','withdrawal','env:admin-token',1799084067112,41,1799084071596,0,0,0,1799084069112,1799084067866,1799084067996,'verified');
INSERT INTO busts VALUES(18,'18-f55526b0','blog','withdrawal','env:admin-token',1799084067176,42,1799084071680,0,0,0,1799084069176,1799084067982,1799084068116,'verified');
INSERT INTO busts VALUES(19,'19-38ae1242','blog','withdrawal','env:admin-token',1799084067227,43,1799084072277,0,0,0,1799084069227,1799084068086,1799084068178,'verified');
INSERT INTO busts VALUES(50,'50-ebae33d4','blog','restore','env:admin-token',1799084075752,61,1799084079245,0,0,0,1799084077752,1799084075836,1799084075870,NULL);
INSERT INTO busts VALUES(54,'54-8fb84df3','blog','bust','env:admin-token',1799084075910,62,1799084079281,0,0,1,1799084075989,1799084075955,1799084077957,NULL);
INSERT INTO busts VALUES(59,'59-c7e2df49','blog','bust','env:admin-token',1799084077987,60,1799084078032,0,1,1,1799084078108,1799084078048,NULL,NULL);
INSERT INTO busts VALUES(63,'63-0f60f4bd','blog','bust','env:admin-token',1799084080055,64,1799084080069,0,1,1,1799084080100,1799084080085,NULL,NULL);
INSERT INTO busts VALUES(65,'65-f1e553af','blog','bust','env:admin-token',1799084082120,65,1799084082120,1,1,1,1799084082672,NULL,NULL,NULL);
INSERT INTO busts VALUES(67,'67-739a3e9b','blog','withdrawal','env:admin-token',1799084084217,67,1799084084217,2,1,0,1799084084274,NULL,NULL,NULL);
CREATE TABLE bust_names (
    name TEXT NOT NULL,
    bust BIGINT NOT NULL,
    PRIMARY KEY (name, bust)
) WITHOUT ROWID;
INSERT INTO bust_names VALUES('p/back/',14);
INSERT INTO bust_names VALUES('p/de/embargo/',15);
INSERT INTO bust_names VALUES('p/en/embargo/',15);
INSERT INTO bust_names VALUES('tpost:embargo',15);
INSERT INTO bust_names VALUES('p/',16);
INSERT INTO bust_names VALUES('p/a/',17);
INSERT INTO bust_names VALUES('p/b/__data.json/',18);
INSERT INTO bust_names VALUES('p/café/',19);
INSERT INTO bust_names VALUES('p/back/',50);
INSERT INTO bust_names VALUES('tsport',54);
INSERT INTO bust_names VALUES('tweather',59);
INSERT INTO bust_names VALUES('d/docs/',63);
INSERT INTO bust_names VALUES('p/news/',65);
INSERT INTO bust_names VALUES('p/late/',67);
INSERT INTO bust_names VALUES('tpost:late',67);
CREATE TABLE withdrawals (
    bust        INTEGER PRIMARY KEY,
    site        TEXT NOT NULL,
    -- What was withdrawn, as a digest of the post's id or else of the URLs.
    lane        TEXT NOT NULL,
    restored_by BIGINT
);
INSERT INTO withdrawals VALUES(14,'blog','8145c68d465bd9ca2bcabd3ad79964e7d6ba86ceef0ba641257796b8131e00cd',50);
INSERT INTO withdrawals VALUES(15,'blog','56c121c8f6d9922aa4f94a49122631aa05b52a3b9d730335eb10554316522091',NULL);
INSERT INTO withdrawals VALUES(16,'blog','9db5df4b188d4854dd0ddfa411003dc62b34b6f705e7dd5ad9f55a5caec15e76',NULL);
INSERT INTO withdrawals VALUES(17,'blog','dbca5fff073712c4b0fdd67493358c19174203aa0aca2c8721cee287ced142f6',NULL);
INSERT INTO withdrawals VALUES(18,'blog','7374cf76179bceb550c7d0db80a59ea7a3fcc875814cd9fbd717657d22635e44',NULL);
INSERT INTO withdrawals VALUES(19,'blog','65c99a7aaa8405d48c928426d55a04731c2adb4cea143a19e4da194fee8026fa',NULL);
INSERT INTO withdrawals VALUES(67,'blog','dac2c44c82b11b4ae3475425abcac748a34db991a9a036c4998d50efafc546a0',NULL);
CREATE TABLE tombstones (
    withdrawal BIGINT NOT NULL,
    url        TEXT NOT NULL,
    site       TEXT NOT NULL,
    page       TEXT NOT NULL,
    query      TEXT NOT NULL,
    status     BIGINT NOT NULL,
    PRIMARY KEY (withdrawal, url)
);
INSERT INTO tombstones VALUES(15,'/en/embargo','blog','/en/embargo/','',451);
INSERT INTO tombstones VALUES(15,'/de/embargo','blog','/de/embargo/','',451);
INSERT INTO tombstones VALUES(16,'/?p=5','blog','/','p=5',410);
INSERT INTO tombstones VALUES(17,'/a?srsltid=x','blog','/a/','srsltid=x',404);
INSERT INTO tombstones VALUES(18,'/b/__data.json','blog','/b/__data.json/','',404);
INSERT INTO tombstones VALUES(19,'/café','blog','/café/','',404);
INSERT INTO tombstones VALUES(67,'/late','blog','/late/','',404);
CREATE TABLE deliveries (
    bust            BIGINT NOT NULL,
    target          TEXT NOT NULL,
    site            TEXT NOT NULL,
    layer           TEXT NOT NULL,
    -- For the withdraw_hook: its deliveries that share a lane go in order.
    lane            TEXT,
    -- 0 for a withdrawal, which goes first.
    priority        BIGINT NOT NULL,
    -- `early`, `due`, `repeat` or `done`.
    stage           TEXT NOT NULL,
    -- Raised whenever it starts over, so that a call already under way does not count.
    round           BIGINT NOT NULL DEFAULT 0,
    -- How many of the bust's items this round has sent.
    sent            BIGINT NOT NULL DEFAULT 0,
    attempts        BIGINT NOT NULL DEFAULT 0,
    calls           BIGINT NOT NULL DEFAULT 0,
    failures        BIGINT NOT NULL DEFAULT 0,
    refused         BIGINT NOT NULL DEFAULT 0,
    last_error      TEXT,
    next_try_at     BIGINT,
    acknowledged_at BIGINT,
    excuse          TEXT,
    PRIMARY KEY (bust, target)
);
INSERT INTO deliveries VALUES(14,'edge','blog','edge',NULL,0,'done',5,0,3,3,0,0,NULL,NULL,1799084067603,NULL);
INSERT INTO deliveries VALUES(14,'upstream','blog','upstream',NULL,0,'done',3,0,2,2,0,0,NULL,NULL,1799084067402,NULL);
INSERT INTO deliveries VALUES(14,'withdraw_hook','blog','upstream','8145c68d465bd9ca2bcabd3ad79964e7d6ba86ceef0ba641257796b8131e00cd',0,'done',1,0,1,1,0,0,NULL,NULL,1799084067311,NULL);
INSERT INTO deliveries VALUES(15,'edge','blog','edge',NULL,0,'done',5,0,3,3,0,0,NULL,NULL,1799084067690,NULL);
INSERT INTO deliveries VALUES(15,'upstream','blog','upstream',NULL,0,'done',3,0,2,2,0,0,NULL,NULL,1799084067496,NULL);
INSERT INTO deliveries VALUES(15,'withdraw_hook','blog','upstream','56c121c8f6d9922aa4f94a49122631aa05b52a3b9d730335eb10554316522091',0,'done',1,0,1,1,0,0,NULL,NULL,1799084067401,NULL);
INSERT INTO deliveries VALUES(16,'edge','blog','edge',NULL,0,'done',5,0,3,3,0,0,NULL,NULL,1799084067817,NULL);
INSERT INTO deliveries VALUES(16,'upstream','blog','upstream',NULL,0,'done',3,0,2,2,0,0,NULL,NULL,1799084067654,NULL);
INSERT INTO deliveries VALUES(16,'withdraw_hook','blog','upstream','9db5df4b188d4854dd0ddfa411003dc62b34b6f705e7dd5ad9f55a5caec15e76',0,'done',1,0,1,1,0,0,NULL,NULL,1799084067504,NULL);
INSERT INTO deliveries VALUES(17,'edge','blog','edge',NULL,0,'done',5,0,3,3,0,0,NULL,NULL,1799084067996,NULL);
INSERT INTO deliveries VALUES(17,'upstream','blog','upstream',NULL,0,'done',3,0,2,2,0,0,NULL,NULL,1799084067819,NULL);
INSERT INTO deliveries VALUES(17,'withdraw_hook','blog','upstream','dbca5fff073712c4b0fdd67493358c19174203aa0aca2c8721cee287ced142f6',0,'done',1,0,1,1,0,0,NULL,NULL,1799084067688,NULL);
INSERT INTO deliveries VALUES(18,'edge','blog','edge',NULL,0,'done',5,0,3,3,0,0,NULL,NULL,1799084068116,NULL);
INSERT INTO deliveries VALUES(18,'upstream','blog','upstream',NULL,0,'done',3,0,2,2,0,0,NULL,NULL,1799084067955,NULL);
INSERT INTO deliveries VALUES(18,'withdraw_hook','blog','upstream','7374cf76179bceb550c7d0db80a59ea7a3fcc875814cd9fbd717657d22635e44',0,'done',1,0,1,1,0,0,NULL,NULL,1799084067777,NULL);
INSERT INTO deliveries VALUES(19,'edge','blog','edge',NULL,0,'done',5,0,3,3,0,0,NULL,NULL,1799084068178,NULL);
INSERT INTO deliveries VALUES(19,'upstream','blog','upstream',NULL,0,'done',3,0,2,2,0,0,NULL,NULL,1799084068025,NULL);
INSERT INTO deliveries VALUES(19,'withdraw_hook','blog','upstream','a10eee4504df81b126a0f0e4758b2293ce0dcba7967c070d654cbbdb41aa946c',0,'done',1,0,1,1,0,0,NULL,NULL,1799084067910,NULL);
INSERT INTO deliveries VALUES(50,'edge','blog','edge',NULL,1,'repeat',2,0,2,1,1,1,'answered 401 Unauthorized',NULL,1799084075870,NULL);
INSERT INTO deliveries VALUES(50,'upstream','blog','upstream',NULL,1,'done',3,0,2,2,0,0,NULL,NULL,1799084075818,NULL);
INSERT INTO deliveries VALUES(50,'withdraw_hook','blog','upstream','8145c68d465bd9ca2bcabd3ad79964e7d6ba86ceef0ba641257796b8131e00cd',1,'done',1,0,1,1,0,0,NULL,NULL,1799084075783,NULL);
INSERT INTO deliveries VALUES(54,'edge','blog','edge',NULL,1,'done',2,0,1,0,1,0,'answered 401 Unauthorized',NULL,NULL,'Not delivered. env:admin-token gave it up.');
INSERT INTO deliveries VALUES(54,'upstream','blog','upstream',NULL,1,'done',2,0,2,2,0,0,NULL,NULL,1799084075948,NULL);
INSERT INTO deliveries VALUES(59,'edge','blog','edge',NULL,1,'due',1,0,1,0,1,1,'answered 401 Unauthorized',NULL,NULL,NULL);
INSERT INTO deliveries VALUES(59,'upstream','blog','upstream',NULL,1,'repeat',1,0,4,1,3,0,'answered 503 Service Unavailable',1799084085853,1799084078032,NULL);
INSERT INTO deliveries VALUES(63,'edge','blog','edge',NULL,1,'due',1,0,4,0,4,0,'answered 503 Service Unavailable',1799084086171,NULL,NULL);
INSERT INTO deliveries VALUES(63,'upstream','blog','upstream',NULL,1,'repeat',1,0,3,1,2,0,'answered 503 Service Unavailable',1799084086880,1799084080069,NULL);
INSERT INTO deliveries VALUES(65,'edge','blog','edge',NULL,1,'early',0,0,3,0,3,0,'answered 503 Service Unavailable',1799084087669,NULL,NULL);
INSERT INTO deliveries VALUES(65,'upstream','blog','upstream',NULL,1,'due',0,0,3,0,3,0,'answered 503 Service Unavailable',1799084087302,NULL,NULL);
INSERT INTO deliveries VALUES(67,'edge','blog','edge',NULL,0,'early',0,0,0,0,0,0,NULL,1799084086217,NULL,NULL);
INSERT INTO deliveries VALUES(67,'upstream','blog','upstream',NULL,0,'early',0,0,0,0,0,0,NULL,1799084086217,NULL,NULL);
INSERT INTO deliveries VALUES(67,'withdraw_hook','blog','upstream','dac2c44c82b11b4ae3475425abcac748a34db991a9a036c4998d50efafc546a0',0,'due',0,0,3,0,3,0,'answered 503 Service Unavailable',1799084087572,NULL,NULL);
CREATE TABLE targets (
    site       TEXT NOT NULL,
    target     TEXT NOT NULL,
    holder     TEXT,
    busy_until BIGINT NOT NULL,
    PRIMARY KEY (site, target)
);
INSERT INTO targets VALUES('blog','withdraw_hook',NULL,1799084085583);
INSERT INTO targets VALUES('blog','upstream',NULL,1799084086376);
INSERT INTO targets VALUES('blog','edge',NULL,1799084086209);
CREATE TABLE verifications (
    bust    INTEGER PRIMARY KEY,
    site    TEXT NOT NULL,
    -- The bust that must have cleared every layer first: this one, or its latest repeat.
    awaits  BIGINT NOT NULL,
    round   BIGINT NOT NULL,
    next_at BIGINT,
    report  TEXT
);
INSERT INTO verifications VALUES(14,'blog',14,2,NULL,'{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/back","at":"2027-01-04T17:34:34.605599733Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/back","at":"2027-01-04T17:34:34.621433158Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO verifications VALUES(15,'blog',15,2,NULL,'{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/en/embargo","at":"2027-01-04T17:34:34.605298621Z","status":451,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"web-1","layer":"replica","url":"/de/embargo","at":"2027-01-04T17:34:34.605304590Z","status":451,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/en/embargo","at":"2027-01-04T17:34:34.612228356Z","status":451,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/de/embargo","at":"2027-01-04T17:34:34.621412807Z","status":451,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO verifications VALUES(16,'blog',16,2,NULL,'{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/?p=5","at":"2027-01-04T17:34:34.604553282Z","status":410,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/?p=5","at":"2027-01-04T17:34:34.604777178Z","status":410,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO verifications VALUES(17,'blog',17,2,NULL,'{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/a?srsltid=x","at":"2027-01-04T17:34:34.595304615Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/a?srsltid=x","at":"2027-01-04T17:34:34.600298103Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO verifications VALUES(18,'blog',18,2,NULL,'{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/b/__data.json","at":"2027-01-04T17:34:34.667781247Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/b/__data.json","at":"2027-01-04T17:34:34.668039235Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO verifications VALUES(19,'blog',19,2,NULL,'{"round":1,"is_final":true,"still_served_by":null,"probes":[{"vantage":"web-1","layer":"replica","url":"/café","at":"2027-01-04T17:34:35.705439561Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"},{"vantage":"public address","layer":"edge","url":"/café","at":"2027-01-04T17:34:35.705749988Z","status":404,"cache_headers":["cache-status: Purgeboard; detail=withdrawn","cache-control: private, no-store"],"finding":"gone","detail":"not served"}],"not_checked":["Copies in browsers","CDN locations other than the one that answered","Links on pages that no replica held, or that lack the withdrawal''s tags"]}');
INSERT INTO verifications VALUES(54,'blog',54,2,NULL,'{"round":1,"is_final":true,"still_served_by":null,"probes":[],"not_checked":["Copies in browsers","The edges: the site has no public_url","The target edge, which was given up"]}');
INSERT INTO verifications VALUES(59,'blog',59,1,1799084077987,NULL);
INSERT INTO verifications VALUES(63,'blog',63,1,1799084080055,NULL);
INSERT INTO verifications VALUES(65,'blog',65,1,1799084082120,NULL);
INSERT INTO verifications VALUES(67,'blog',67,1,1799084084217,NULL);
CREATE TABLE replicas (
    id       TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    role     TEXT NOT NULL,
    version  TEXT NOT NULL,
    config   TEXT NOT NULL,
    boot     BIGINT NOT NULL,
    heard_at BIGINT NOT NULL,
    applied  BIGINT NOT NULL,
    -- It serves no page longer than this after its fetch. NULL: there is no bound.
    horizon  BIGINT,
    left_at  BIGINT,
    pages    BIGINT NOT NULL,
    bytes    BIGINT NOT NULL
);
INSERT INTO replicas VALUES('161f3649c0507c92','web-1','both','0.1.0','85d28196',1,1799084086325,67,NULL,1799084086325,4,5578);
CREATE TABLE replica_targets (
    replica TEXT NOT NULL,
    site    TEXT NOT NULL,
    target  TEXT NOT NULL,
    layer   TEXT NOT NULL,
    PRIMARY KEY (replica, site, target)
);
INSERT INTO replica_targets VALUES('161f3649c0507c92','blog','withdraw_hook','upstream');
INSERT INTO replica_targets VALUES('161f3649c0507c92','blog','upstream','upstream');
INSERT INTO replica_targets VALUES('161f3649c0507c92','blog','edge','edge');
CREATE TABLE boots (
    seq        INTEGER PRIMARY KEY,
    replica    TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT
);
INSERT INTO boots VALUES(1,'161f3649c0507c92',1799084065896,1799084086325);
CREATE TABLE acknowledgements (
    bust    BIGINT NOT NULL,
    replica TEXT NOT NULL,
    at      BIGINT NOT NULL,
    -- `confirmed`; or `stopped` or `expired`, with the reason why no acknowledgement is needed.
    state   TEXT NOT NULL,
    excuse  TEXT,
    PRIMARY KEY (bust, replica)
) WITHOUT ROWID;
INSERT INTO acknowledgements VALUES(14,'161f3649c0507c92',1799084067441,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(15,'161f3649c0507c92',1799084067524,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(16,'161f3649c0507c92',1799084067665,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(17,'161f3649c0507c92',1799084067866,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(18,'161f3649c0507c92',1799084067982,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(19,'161f3649c0507c92',1799084068086,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(50,'161f3649c0507c92',1799084075836,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(54,'161f3649c0507c92',1799084075955,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(59,'161f3649c0507c92',1799084078048,'confirmed',NULL);
INSERT INTO acknowledgements VALUES(63,'161f3649c0507c92',1799084080085,'confirmed',NULL);
CREATE TABLE removals (
    bust   BIGINT NOT NULL,
    holder TEXT NOT NULL,
    event  BIGINT NOT NULL,
    pages  TEXT NOT NULL,
    PRIMARY KEY (bust, holder, event)
);
INSERT INTO removals VALUES(15,'shared store',15,'{"count":1,"sample":["/en/embargo"],"unmatched_urls":[]}');
INSERT INTO removals VALUES(14,'161f3649c0507c92',14,'{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO removals VALUES(15,'161f3649c0507c92',15,'{"count":1,"sample":["/en/embargo"],"unmatched_urls":["/de/embargo"]}');
INSERT INTO removals VALUES(16,'161f3649c0507c92',16,'{"count":0,"sample":[],"unmatched_urls":["/?p=5"]}');
INSERT INTO removals VALUES(17,'161f3649c0507c92',17,'{"count":0,"sample":[],"unmatched_urls":["/a?srsltid=x"]}');
INSERT INTO removals VALUES(18,'161f3649c0507c92',18,'{"count":0,"sample":[],"unmatched_urls":["/b/__data.json"]}');
INSERT INTO removals VALUES(19,'161f3649c0507c92',19,'{"count":0,"sample":[],"unmatched_urls":["/café"]}');
INSERT INTO removals VALUES(14,'161f3649c0507c92',20,'{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO removals VALUES(15,'161f3649c0507c92',21,'{"count":0,"sample":[],"unmatched_urls":["/de/embargo","/en/embargo"]}');
INSERT INTO removals VALUES(14,'161f3649c0507c92',22,'{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO removals VALUES(15,'161f3649c0507c92',23,'{"count":0,"sample":[],"unmatched_urls":["/de/embargo","/en/embargo"]}');
INSERT INTO removals VALUES(16,'161f3649c0507c92',24,'{"count":0,"sample":[],"unmatched_urls":["/?p=5"]}');
INSERT INTO removals VALUES(16,'161f3649c0507c92',26,'{"count":0,"sample":[],"unmatched_urls":["/?p=5"]}');
INSERT INTO removals VALUES(17,'161f3649c0507c92',27,'{"count":0,"sample":[],"unmatched_urls":["/a?srsltid=x"]}');
INSERT INTO removals VALUES(18,'161f3649c0507c92',29,'{"count":0,"sample":[],"unmatched_urls":["/b/__data.json"]}');
INSERT INTO removals VALUES(17,'161f3649c0507c92',31,'{"count":0,"sample":[],"unmatched_urls":["/a?srsltid=x"]}');
INSERT INTO removals VALUES(19,'161f3649c0507c92',32,'{"count":0,"sample":[],"unmatched_urls":["/café"]}');
INSERT INTO removals VALUES(18,'161f3649c0507c92',33,'{"count":0,"sample":[],"unmatched_urls":["/b/__data.json"]}');
INSERT INTO removals VALUES(19,'161f3649c0507c92',35,'{"count":0,"sample":[],"unmatched_urls":["/café"]}');
INSERT INTO removals VALUES(14,'161f3649c0507c92',38,'{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO removals VALUES(15,'161f3649c0507c92',39,'{"count":0,"sample":[],"unmatched_urls":["/de/embargo","/en/embargo"]}');
INSERT INTO removals VALUES(16,'161f3649c0507c92',40,'{"count":0,"sample":[],"unmatched_urls":["/?p=5"]}');
INSERT INTO removals VALUES(17,'161f3649c0507c92',41,'{"count":0,"sample":[],"unmatched_urls":["/a?srsltid=x"]}');
INSERT INTO removals VALUES(18,'161f3649c0507c92',42,'{"count":0,"sample":[],"unmatched_urls":["/b/__data.json"]}');
INSERT INTO removals VALUES(19,'161f3649c0507c92',43,'{"count":0,"sample":[],"unmatched_urls":["/café"]}');
INSERT INTO removals VALUES(50,'161f3649c0507c92',50,'{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO removals VALUES(50,'161f3649c0507c92',51,'{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO removals VALUES(50,'161f3649c0507c92',52,'{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO removals VALUES(54,'161f3649c0507c92',54,'{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO removals VALUES(54,'161f3649c0507c92',55,'{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO removals VALUES(59,'161f3649c0507c92',59,'{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO removals VALUES(59,'161f3649c0507c92',60,'{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO removals VALUES(50,'161f3649c0507c92',61,'{"count":0,"sample":[],"unmatched_urls":["/back"]}');
INSERT INTO removals VALUES(54,'161f3649c0507c92',62,'{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO removals VALUES(63,'161f3649c0507c92',63,'{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO removals VALUES(63,'161f3649c0507c92',64,'{"count":0,"sample":[],"unmatched_urls":[]}');
INSERT INTO removals VALUES(65,'161f3649c0507c92',65,'{"count":0,"sample":[],"unmatched_urls":["/news"]}');
INSERT INTO removals VALUES(67,'161f3649c0507c92',67,'{"count":0,"sample":[],"unmatched_urls":["/late"]}');
CREATE TABLE posts (
    site       TEXT NOT NULL,
    id         TEXT NOT NULL,
    position   BIGINT NOT NULL,
    title      TEXT NOT NULL,
    -- Title and id in lower case, folded by the server since the two databases fold differently.
    search     TEXT NOT NULL,
    urls       TEXT NOT NULL,
    tags       TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (site, id)
);
INSERT INTO posts VALUES('blog','embargo',7,'embargo','embargo embargo','["/en/embargo","/de/embargo"]','["post:embargo"]',1799084066362);
INSERT INTO posts VALUES('blog','late',8,'late','late late','["/late"]','["post:late"]',1799084066396);
INSERT INTO posts VALUES('blog','a',9,'a','a a','["/a"]','["post:a"]',1799084066428);
INSERT INTO posts VALUES('blog','cafe',10,'cafe','cafe cafe','["/café"]','["post:cafe"]',1799084066455);
INSERT INTO posts VALUES('blog','resume',11,'resume','resume resume','["/résumé"]','["post:resume"]',1799084066500);
CREATE TABLE post_urls (
    site  TEXT NOT NULL,
    post  TEXT NOT NULL,
    page  TEXT NOT NULL,
    query TEXT NOT NULL
);
INSERT INTO post_urls VALUES('blog','embargo','/en/embargo/','');
INSERT INTO post_urls VALUES('blog','embargo','/de/embargo/','');
INSERT INTO post_urls VALUES('blog','late','/late/','');
INSERT INTO post_urls VALUES('blog','a','/a/','');
INSERT INTO post_urls VALUES('blog','cafe','/café/','');
INSERT INTO post_urls VALUES('blog','resume','/résumé/','');
CREATE TABLE revisions (
    subject  TEXT PRIMARY KEY,
    revision TEXT NOT NULL
);
INSERT INTO revisions VALUES('posts:blog','67-739a3e9b');
INSERT INTO revisions VALUES('status:2027-01-04','71-5858858b');
INSERT INTO revisions VALUES('status','71-5858858b');
CREATE TABLE editions (
    site     TEXT NOT NULL,
    snapshot TEXT NOT NULL,
    seen_at  BIGINT NOT NULL,
    revision TEXT NOT NULL,
    diff     TEXT NOT NULL,
    PRIMARY KEY (site, snapshot, seen_at)
);
CREATE TABLE sitemaps (
    id           INTEGER PRIMARY KEY,
    site         TEXT NOT NULL,
    url          TEXT NOT NULL,
    warm         BIGINT NOT NULL,
    every_ms     BIGINT,
    next_walk_at BIGINT,
    walk         BIGINT,
    UNIQUE (site, url)
);
INSERT INTO sitemaps VALUES(12,'blog','http://127.0.0.1:38409/sitemap.xml',0,NULL,NULL,12);
CREATE TABLE walks (
    id           INTEGER PRIMARY KEY,
    root         BIGINT NOT NULL REFERENCES sitemaps (id) ON DELETE CASCADE,
    state        TEXT NOT NULL,
    -- Only the holder of this may write. It changes when the walk is taken over.
    owner        TEXT,
    started_at   BIGINT NOT NULL,
    heartbeat_at BIGINT,
    ended_at     BIGINT,
    progress     TEXT NOT NULL
);
INSERT INTO walks VALUES(12,12,'completed','613d4ec5ac7712a1',1799084066555,1799084066750,1799084066750,'{"sitemaps_discovered":1,"sitemaps_processed":1,"urls":2,"created":2,"updated":0,"unchanged":0,"removed":0,"held":0,"failed_count":0,"failed":[],"skipped_count":0,"skipped":[],"error":null}');
CREATE TABLE sitemap_files (
    walk     BIGINT NOT NULL REFERENCES walks (id) ON DELETE CASCADE,
    position BIGINT NOT NULL,
    -- Empty for the URLs whose removal waits for an operator.
    url      TEXT NOT NULL,
    parent   TEXT,
    list     TEXT,
    urls     BIGINT NOT NULL,
    error    TEXT,
    PRIMARY KEY (walk, position)
);
INSERT INTO sitemap_files VALUES(12,0,'http://127.0.0.1:38409/sitemap.xml',NULL,'740c88935ac2f740386ca5f8184b23d9',2,NULL);
CREATE TABLE sitemap_lists (
    root    BIGINT NOT NULL REFERENCES sitemaps (id) ON DELETE CASCADE,
    digest  TEXT NOT NULL,
    urls    BIGINT NOT NULL,
    skipped TEXT NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (root, digest)
);
INSERT INTO sitemap_lists VALUES(12,'740c88935ac2f740386ca5f8184b23d9',2,'{"count":0,"sample":[]}',X'32000000f609736974652e746573742f6b6570740935653062653130300a1800f0016564697465640935653062653130300a');
CREATE TABLE outages (
    id          TEXT PRIMARY KEY,
    seq         BIGINT NOT NULL,
    dependency  TEXT NOT NULL,
    site        TEXT,
    target      TEXT,
    replica     TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    ended_at    BIGINT,
    end_unknown BIGINT NOT NULL,
    cause       TEXT NOT NULL,
    failures    BIGINT NOT NULL,
    -- Counted when it ends.
    delayed     BIGINT,
    incident    BIGINT NOT NULL
);
INSERT INTO outages VALUES('08e7b2522d3a50bd',56,'target','blog','edge','161f3649c0507c92',1799084075987,1799084086325,1,'answered 401 Unauthorized',10,4,56);
INSERT INTO outages VALUES('b1ce28a49e770618',66,'target','blog','upstream','161f3649c0507c92',1799084082145,1799084086325,1,'answered 503 Service Unavailable',4,1,56);
INSERT INTO outages VALUES('a6c2d8d034c0b2e6',68,'target','blog','withdraw_hook','161f3649c0507c92',1799084084269,1799084086325,1,'answered 503 Service Unavailable',1,1,56);
CREATE TABLE incidents (
    seq        INTEGER PRIMARY KEY,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT
);
INSERT INTO incidents VALUES(56,1799084075987,NULL);
CREATE TABLE notes (
    seq      INTEGER PRIMARY KEY,
    incident BIGINT NOT NULL,
    at       BIGINT NOT NULL,
    actor    TEXT NOT NULL,
    text     TEXT NOT NULL
);
CREATE TABLE alerts (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    text        TEXT NOT NULL,
    raised_at   BIGINT NOT NULL,
    next_try_at BIGINT NOT NULL
);
INSERT INTO alerts VALUES(1,'Incident 56 opened: edge of blog on web-1: answered 401 Unauthorized.',1799084076066,1799084076066);
CREATE TABLE listeners (
    site        TEXT PRIMARY KEY,
    holder      TEXT NOT NULL,
    held_until  BIGINT NOT NULL,
    heard_until BIGINT NOT NULL
);
CREATE TABLE operators (
    name          TEXT PRIMARY KEY,
    role          TEXT NOT NULL,
    password_hash TEXT,
    created_at    BIGINT NOT NULL
);
INSERT INTO operators VALUES('editor','operator','$argon2id$v=19$m=19456,t=2,p=1$hc2Fw3xvPuwLR0LcA1zUsg$34FXIVTDUXEo9VGHrOEaimo1a+EolotaM/FsJGYnyqQ',1799084066210);
CREATE TABLE passes (
    digest     TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    operator   TEXT NOT NULL REFERENCES operators (name) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
CREATE TABLE presence (
    replica TEXT NOT NULL,
    actor   TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (replica, actor)
);
CREATE TABLE tokens (
    name       TEXT PRIMARY KEY,
    digest     TEXT NOT NULL UNIQUE,
    role       TEXT NOT NULL,
    site       TEXT,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);
INSERT INTO tokens VALUES('cms','e08043990962af2f3cc09e7e1086768e4e67fd8308d23ad38414b157cf0470e4','operator','blog',1799084066260,NULL);
INSERT INTO tokens VALUES('monitor','2c148c68a4d70d944c4c542e304da3cae7911d4206b8552b3edca724370d2880','viewer',NULL,1799084066296,NULL);
INSERT INTO tokens VALUES('revoked','befdeca8f4b1fea74c2f8fe2b3bc96c5a1697f59ddda29dd790a4825d643f499','admin',NULL,1799084066333,1799084066351);
CREATE TABLE shared_state (
    swept BIGINT NOT NULL,
    bytes BIGINT NOT NULL
);
INSERT INTO shared_state VALUES(68,1894);
CREATE TABLE shared_pages (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    site       TEXT NOT NULL,
    key_digest TEXT NOT NULL,
    variant    TEXT NOT NULL,
    url        TEXT NOT NULL,
    checked    BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    bytes      BIGINT NOT NULL,
    head       TEXT NOT NULL,
    plain      BLOB NOT NULL,
    gzip       BLOB
);
INSERT INTO shared_pages VALUES(1,'blog','ba0ec9990d80e667cecd7c028f370e7f0a0baded196a8a995d28642de129d915','37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570','/kept',13,3946567713904,468,'{"origin":"http://127.0.0.1:38409","route":{"path":"*","ttl_ms":null,"tags":[],"on_invalidate":"stale","max_stale_ms":86400000,"not_found_ttl_ms":60000,"query":null},"status":200,"headers":[["cache-control","s-maxage=2147483647"],["date","Mon, 04 Jan 2027 17:34:26 GMT"],["content-type","text/html"]],"variant":[],"tags":["page:kept"],"came_as_gzip":false,"age":{"secs":0,"nanos":15994},"written":{"secs_since_epoch":1799084066,"nanos_since_epoch":877299532}}',X'6f6c64202f6b657074',NULL);
INSERT INTO shared_pages VALUES(2,'blog','28011b30af6d00585cdc7aa60a032f8f4ac9cb2aa5200fd7e287a43f70305ca7','37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570','/edited',13,3946567714254,472,'{"origin":"http://127.0.0.1:38409","route":{"path":"*","ttl_ms":null,"tags":[],"on_invalidate":"stale","max_stale_ms":86400000,"not_found_ttl_ms":60000,"query":null},"status":200,"headers":[["cache-control","s-maxage=2147483647"],["date","Mon, 04 Jan 2027 17:34:26 GMT"],["content-type","text/html"]],"variant":[],"tags":["page:edited"],"came_as_gzip":false,"age":{"secs":0,"nanos":15133},"written":{"secs_since_epoch":1799084066,"nanos_since_epoch":907886219}}',X'6f6c64202f656469746564',NULL);
INSERT INTO shared_pages VALUES(3,'blog','b5abd1347a4b6ccd86120bbf2a1e2758b90b879d7a955d30a3c64633c2866a42','37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570','/c/__data.json',13,3946567714254,486,'{"origin":"http://127.0.0.1:38409","route":{"path":"*","ttl_ms":null,"tags":[],"on_invalidate":"stale","max_stale_ms":86400000,"not_found_ttl_ms":60000,"query":null},"status":200,"headers":[["cache-control","s-maxage=2147483647"],["date","Mon, 04 Jan 2027 17:34:26 GMT"],["content-type","text/html"]],"variant":[],"tags":["page:c/__data.json"],"came_as_gzip":false,"age":{"secs":0,"nanos":13240},"written":{"secs_since_epoch":1799084066,"nanos_since_epoch":923484320}}',X'6f6c64202f632f5f5f646174612e6a736f6e',NULL);
INSERT INTO shared_pages VALUES(5,'blog','00bb41ac5dcab7277ae588a8a39f33b905107ac4f481c1cb5994a3d1479968a9','37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570','/news',66,3946567731214,468,'{"origin":"http://127.0.0.1:38409","route":{"path":"*","ttl_ms":null,"tags":[],"on_invalidate":"stale","max_stale_ms":86400000,"not_found_ttl_ms":60000,"query":null},"status":200,"headers":[["cache-control","s-maxage=2147483647"],["date","Mon, 04 Jan 2027 17:34:44 GMT"],["content-type","text/html"]],"variant":[],"tags":["page:news"],"came_as_gzip":false,"age":{"secs":0,"nanos":11608},"written":{"secs_since_epoch":1799084084,"nanos_since_epoch":206585960}}',X'6f6c64202f6e657773',NULL);
CREATE TABLE shared_names (
    site TEXT NOT NULL,
    name TEXT NOT NULL,
    page BIGINT NOT NULL REFERENCES shared_pages (id) ON DELETE CASCADE,
    PRIMARY KEY (site, name, page)
) WITHOUT ROWID;
INSERT INTO shared_names VALUES('blog','p/kept/',1);
INSERT INTO shared_names VALUES('blog','tpage:kept',1);
INSERT INTO shared_names VALUES('blog','p/edited/',2);
INSERT INTO shared_names VALUES('blog','tpage:edited',2);
INSERT INTO shared_names VALUES('blog','p/c/__data.json/',3);
INSERT INTO shared_names VALUES('blog','tpage:c/__data.json',3);
INSERT INTO shared_names VALUES('blog','p/news/',5);
INSERT INTO shared_names VALUES('blog','tpage:news',5);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('shared_pages',5);
INSERT INTO sqlite_sequence VALUES('alerts',1);
CREATE INDEX events_about_access ON events (seq) WHERE topic = 'access';
CREATE INDEX events_about_config ON events (at) WHERE topic = 'config';
CREATE INDEX outcomes_by_age ON outcomes (at);
CREATE INDEX busts_by_site ON busts (site, seq);
CREATE INDEX busts_by_actor ON busts (actor, seq);
CREATE INDEX busts_by_kind ON busts (kind, seq);
CREATE INDEX busts_by_time ON busts (at);
CREATE INDEX busts_by_verdict ON busts (verdict, seq) WHERE verdict IS NOT NULL;
CREATE INDEX busts_unsettled ON busts (seq) WHERE confirmed_at IS NULL;
CREATE INDEX busts_awaiting_replicas ON busts (fence_seq) WHERE inner_at IS NULL;
CREATE INDEX bust_names_by_bust ON bust_names (bust);
CREATE INDEX withdrawals_in_force ON withdrawals (site, lane) WHERE restored_by IS NULL;
CREATE INDEX withdrawals_in_order ON withdrawals (site, bust) WHERE restored_by IS NULL;
CREATE INDEX tombstones_by_page ON tombstones (site, page);
CREATE INDEX deliveries_due ON deliveries (site, target, priority, next_try_at) WHERE next_try_at IS NOT NULL;
CREATE INDEX deliveries_by_lane ON deliveries (lane, bust) WHERE lane IS NOT NULL;
CREATE INDEX deliveries_refused ON deliveries (site, target) WHERE refused = 1;
CREATE INDEX verifications_due ON verifications (site, next_at) WHERE next_at IS NOT NULL;
CREATE VIEW roster AS SELECT * FROM replicas WHERE left_at IS NULL AND role <> 'console';
CREATE UNIQUE INDEX posts_in_order ON posts (site, position);
CREATE INDEX post_urls_by_post ON post_urls (site, post);
CREATE INDEX post_urls_by_page ON post_urls (site, page, query);
CREATE INDEX walks_by_root ON walks (root, id);
CREATE INDEX walks_running ON walks (id) WHERE state = 'running';
CREATE INDEX outages_by_incident ON outages (incident);
CREATE UNIQUE INDEX outages_in_order ON outages (started_at, seq);
CREATE INDEX outages_by_end ON outages (ended_at);
CREATE INDEX incidents_by_end ON incidents (ended_at);
CREATE INDEX notes_by_incident ON notes (incident, seq);
CREATE UNIQUE INDEX shared_pages_by_key ON shared_pages (key_digest, variant);
CREATE INDEX shared_pages_by_expiry ON shared_pages (expires_at);
CREATE INDEX shared_names_by_page ON shared_names (page);
COMMIT;

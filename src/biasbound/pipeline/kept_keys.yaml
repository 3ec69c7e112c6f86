# Each entry claims that changed code gives the results of the code before, and so keeps its keys.
# A false one serves stale results: review them. See docs/reruns-and-dvc.md.
version: 1
refactors:
- reason: Modules were moved and merged, and records typed.
  since: c8d251b
  entries:
  - code: biasbound.pipeline.stages.kernel:law
    digest: e6f2f116c6f025ebcb808f02e4aaef778c284e48237ab82b48b59f20ad287317
    counts_as: 84445d311f822dfc8c4557a44c348e54db234194eafc653680f0cef82d75ff76
  - code: biasbound.pipeline.stages.kernel:curve
    digest: 91740f559eb89b64db572f2e56645f06537a34be621edf39c54073e7a879ec1c
    counts_as: fd02abf69432989d7592c55a70a04e8c898b38d1e9b6e7e08ad636264696f767
  - code: biasbound.pipeline.stages.descent:run
    digest: d0372baa092aa2241a600abd9aacf69036f4b4b470a31fa329bc83e8aba0eb73
    counts_as: 18982474c8b3f4dd4342a2be2deecc5193dfabc287fc156531820de5ffcc191b
  - code: biasbound.pipeline.stages.networks:run
    digest: 2b71a399bdf191022aee8e399a8c8b9cae9f1b59168f49842bbaec7c5455c512
    counts_as: 95e640036675d4348e9233d8e28288c38cc6419754843e057e61b244b0222091
  - code: biasbound.pipeline.stages.dropout:run
    digest: 70cd70be6aaec4ebf506923939c926fe8fea53fbe39cd57c81c5e238dcf95a30
    counts_as: 83c3957064b3e8f5039f51566cce7a36259129a62623a23a560ac04a12efe986
  - code: biasbound.pipeline.stages.kernel_bits:exact
    digest: 54a49278808c2e57d275b05211f64c3edf3b3d9c916fe4af11012c164cd4b606
    counts_as: 4d47b5f6c852dc920ad92a8cc0fc766f933d1f6ef81ed43362f5b0fce970d652
  - code: biasbound.pipeline.stages.kernel_bits:restricted_fit
    digest: 4c94da9eb77430290048ed8994c060d7c32fcd066acca5c225351f8a2e388be0
    counts_as: 0900d9569e9ff6643f7a6c454cb3cba5fe18fff936f15893b4a10192ad00a980
  - code: biasbound.pipeline.stages.kernel_bits:estimator_error
    digest: 1c7c2981a0414430df975de8a266025b7ae67f8b503dd47aaa63669bbb9bb057
    counts_as: 97a36a71180e0a153e97e79af324ad3651433778438c3e36b121418947a8d805
  - code: biasbound.pipeline.stages.upper_bounds:run
    digest: fae0f6c42ad3ef7de1feefa3187c4bc2d3c4bba8f88b9e1a03cdffcbcc6603e1
    counts_as: adb006e4b572a665de129d0c46e8f33a9fe119fd703100c1c8432dd214f195c8
  - code: biasbound.pipeline.stages.bounds.train:run
    digest: e17da6db3c4b29160ce6bbd593aec2771454f992863dc3bde46a2114c5dcd375
    counts_as: 0a840306e9d2206c350e9c7129132ff22b4563fe844aea706044d624abed5d99
  - code: biasbound.pipeline.stages.bounds.train_data_free:run
    digest: 7bea1733db49ff00b87824ba17fed946971efd79646b1bba37ec1763b40c31e8
    counts_as: 36622fd01961dd80b5dc831f1ba5b93a537bab2c1d44178b67f07ee4120f9b81
  - code: biasbound.pipeline.stages.rare.brute_force:run
    digest: 3024e1f304d7c2cc7105985ce828be09e1791a9e27ad920fba4c9048205919c5
    counts_as: c6510a8c8059ccd6b43a9d50b7ed5ab87a90e86dde2c1ae03cd72a8989bdbf99
  - code: biasbound.pipeline.stages.rare.splitting:run
    digest: 89e29a1dde0b3d04d8b61318ca18eca069527384e2b969ed57800427f60c0865
    counts_as: be6a250f0aa93500fd98c95b3a8d5a0129e6f36b8d298f57ceab41c8511464b1
  - code: biasbound.pipeline.stages.rare.comparison:run
    digest: 5f8908d3746a4953a1965b10b5b929bd83fbff72d0882578d26aa593ff878365
    counts_as: cbf3fc3b33486d0d1d46214982f03d4bb37f27d314a083733662f13ef8a562e4
  - code: biasbound.pipeline.stages.task:run with pendulum:load
    digest: 1d2b8ca51ed8b83036eeb6a40540c8b83dc8f4f1b635d2697aea2b5818e0da8d
    counts_as: e4da5c46ea034fc8ac8436f8ea8a27b66bda0bdda39a140a0c795cdb33988f3a
  - code: biasbound.pipeline.stages.task:run with mnist:load
    digest: b61fdc7a362ef9e6350f6e85be54342f696077f8298c88b0e5bb01edcbadc982
    counts_as: 8dc7c12a65df273ad0d98b6aeb9d17501eb0adced4c5acf35dc1bff6fbcf53ea
  - code: biasbound.pipeline.stages.task:run with mnist_5k:load
    digest: 9212be26892e67ab48756bd4345eb26df57bf2313925d4758ba8999c4d5ee652
    counts_as: f0bb43cd0449b1805f7d381e4842b2a22feb0b75aeb7c9ad02cd9c95c9c1106e
  - code: biasbound.pipeline.stages.task:run with cifar10:load
    digest: 61faa242fb053489b3702d9b9167ba20b7107451550053973ceeb70a4b0d5404
    counts_as: 6509d28d8c15a71d7a09e3104b4f50eae93d4bbc81e5d5488f37a9f21e712c3a
  - code: biasbound.pipeline.stages.task:run with omniglot:load
    digest: ee89e9dec46002a91f017dcdd9740016386abacdfe4b76e4ae566a6e013733d9
    counts_as: 485bbf49e247427ada689fe1f66f1476cbe57e017ec0b1eb7fb295292b52ec15
  - code: biasbound.pipeline.stages.task:run with svhn:load
    digest: 6bb0dd5c175e52583318907db98bcf03a2361a45b1daf9045ca0a8fb1162a564
    counts_as: 5f8a84d8aaae568e18887b4195e670754f10d8677701a38953753079e5876e5b
  - code: biasbound.pipeline.stages.task:run with svhn:load_sample
    digest: f59a6f21bc8a03acf417d3f841bd1b7b577a3868d4e21a3dea85b5282de92b0d
    counts_as: 849adb9ce15e3b7b7dbf8dce53fca99923f340e4d0dc5b9b8e393e5709557983
  - code: biasbound.pipeline.stages.zoo:run with linear:build
    digest: f3262f7b16c139d055904573d26b6420d8f002fbed55c0550f2aa3d1e17dbf15
    counts_as: f4a41916299d534f378629f6a8f6bd5b84551081f45f2162181ad24c71332514
  - code: biasbound.pipeline.stages.zoo:run with fully_connected:build
    digest: 6bc43a8158fd9848ffb4ad13409349f42258f0a3cba017dfd40272f5d7e9bba4
    counts_as: a6a093acaab877eebfdeff0bc69e62517744e268251015c3388a877b23620043
  - code: biasbound.pipeline.stages.zoo:run with lenet:build
    digest: dfb36cdc9464cb572eb4113464591f7ec0d824e8dd0c0b767abf217aa612f922
    counts_as: d6ce47d884508afcdb40fb9fa16d07e81186e942b4d4f1303caa2a01de7e70e4
  - code: biasbound.pipeline.stages.zoo:run with cnn:build
    digest: 48969980d831128f04e852ccc5bd3e568c2c64dd57b441e55f7bc63a8d228a4c
    counts_as: 71f994e480c7ac489fa072f6faa80b9bfdb3c96802ba614290d6214d939271e5
  - code: biasbound.pipeline.stages.zoo:run with prototypical:build
    digest: c321a9931ef7f250be39f78b60b0768c0a10ceb586c613f434be97f1a369636d
    counts_as: d93c1d66310cdb098c6c58487df217078f066b21796cab93ef807b429ec4f75f
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, SparseOracle
    digest: bc8af5a40ef2ab0928ed94a15d723941ebb80197bfd978f043db37f456196b8b
    counts_as: 214b2fe9b9fa7a28b3eb9dace5d65b06f4a8eb0ec0a1e18df6bb0200bb776218
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, JacobianOracle, SparseOracle
    digest: 576434a027ed372681a8fb404ffa91549ffe487cd78f0ad977f05220ab6599c3
    counts_as: 2b13179299a3cc16be5ecedcc62453b0927e9d97dd52d8b4769609fbb0793119
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, SparseOracle, PerInputOracle
    digest: 674933e2a992a7f313887be461babc809dc249041386b9e7a5aae2b5db2a6670
    counts_as: 38368cbd679b4db40413ad07e733672d0902d14ea10e5ddf429eb9a30bd5695e
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, SparseOracle, GradientOracle
    digest: 56c5fc006ee1691dc114279bcc1de4f508bad6459b384472213122d845c344b3
    counts_as: 1133f01302191d4dc20ace18465ac4fcb95a84216999c442a43a6e35c79f2736
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, JacobianOracle, SparseOracle,
      PerInputOracle
    digest: b6020c96011efa835e0cd87a05edadf283287ed7aa27adbd8938a16e50928c22
    counts_as: b804faca95d18db5502774bab82a845e530ab4c53fe23dc255ec928519647334
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, JacobianOracle, SparseOracle,
      GradientOracle
    digest: 7e08784bdeb9b4406c30fd064353884607c401cf7ad62aa9a8baeeb1294f7b3d
    counts_as: 954180ab799ef98f87e9bd2c71840eed8e4c8579aaa9912bd64738fb95116f57
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, SparseOracle, PerInputOracle,
      GradientOracle
    digest: 992206923e8d78b5efb143371b5681b4b9c8e8e22a2b6e13e601ab701fd5125d
    counts_as: d8e65b52eb69c8316ee350be685a383e7bb63e172453e403cb7966d0d17562f7
  - code: biasbound.pipeline.stages.bounds.certify:run with GlobalOracle, JacobianOracle, SparseOracle,
      PerInputOracle, GradientOracle
    digest: b35df18a31704e03d795e186338319e84fb8e6ab824e2bf618e08f6c9222872b
    counts_as: 9e1fd0f8dda7228cf7c8d7a659117ee588b69c65a95860f1d276ef6ad1a7ab1f
